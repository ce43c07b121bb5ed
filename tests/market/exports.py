"""CSV exports of a user's orders, built in the background."""

import csv
import io
from contextlib import closing

from fastapi import APIRouter, BackgroundTasks, HTTPException, Response
from pydantic import BaseModel

from tests.market.context import PathId, SignedIn, found
from tests.market.db import Database, Row
from tests.market.orders import Role

router = APIRouter(prefix="/exports", tags=["exports"])

COLUMNS = ("id", "status", "total_cents", "coupon_code", "ship_to", "tracking_number")


class NewExport(BaseModel):
    role: Role = "buyer"


class Export(NewExport):
    id: int
    status: str
    row_count: int | None


def build_export(db_path: str, export: Row) -> None:
    with closing(Database(db_path)) as db, db.transaction():
        sql = f"SELECT {', '.join(COLUMNS)} FROM orders WHERE {export['role']}_id = ? ORDER BY id"
        orders = db.query(sql, export["user_id"])
        text = io.StringIO()
        writer = csv.DictWriter(text, COLUMNS)
        writer.writeheader()
        writer.writerows(orders)
        sql = "UPDATE exports SET status = 'done', row_count = ?, content = ? WHERE id = ?"
        db.query(sql, len(orders), text.getvalue(), export["id"])


def own_export(db: Database, me: Row, export_id: int) -> Row:
    return found(db.one("SELECT * FROM exports WHERE id = ? AND user_id = ?", export_id, me["id"]), "Export")


@router.post("", status_code=202, response_model=Export)
def start_export(body: NewExport, ctx: SignedIn, tasks: BackgroundTasks, response: Response):
    with ctx.write() as (db, me):
        export = db.insert("exports", user_id=me["id"], role=body.role)
    tasks.add_task(build_export, ctx.db_path, export)
    response.headers["Location"] = f"/exports/{export['id']}"
    return export


@router.get("/{export_id}", response_model=Export)
def get_export(export_id: PathId, ctx: SignedIn):
    with ctx.read() as (db, me):
        return own_export(db, me, export_id)


@router.get("/{export_id}/download", response_class=Response)
def download_export(export_id: PathId, ctx: SignedIn):
    with ctx.read() as (db, me):
        if ctx.fixed:
            export = own_export(db, me, export_id)
        else:
            # Bug: any signed-in user can download the file, though its status page is private.
            export = found(db.one("SELECT * FROM exports WHERE id = ?", export_id), "Export")
    if export["status"] != "done":
        raise HTTPException(409, "The export is not ready yet")
    return Response(export["content"], media_type="text/csv")
