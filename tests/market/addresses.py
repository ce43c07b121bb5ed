"""Each user's private address book."""

from fastapi import APIRouter
from pydantic import BaseModel, Field

from tests.market.context import PathId, SignedIn, found
from tests.market.db import Database, Row

router = APIRouter(prefix="/addresses", tags=["addresses"])


class NewAddress(BaseModel):
    recipient: str = Field(min_length=1, max_length=80)
    street: str = Field(min_length=1, max_length=120)
    city: str = Field(min_length=1, max_length=80)
    postcode: str = Field(min_length=1, max_length=16)
    is_default: bool = False


class Address(NewAddress):
    id: int


def own_address(db: Database, me: Row, address_id: int) -> Row:
    return found(db.one("SELECT * FROM addresses WHERE id = ? AND user_id = ?", address_id, me["id"]), "Address")


def label(address: Row) -> str:
    return "{recipient}, {street}, {postcode} {city}".format_map(address)


@router.post("", status_code=201, response_model=Address)
def add_address(body: NewAddress, ctx: SignedIn):
    """A new default address takes over from the old one."""
    # Bug: clearing the old default and adding the new one commit separately, so two defaults can remain.
    with ctx.write(atomic=ctx.fixed) as (db, me):
        if body.is_default:
            db.query("UPDATE addresses SET is_default = 0 WHERE user_id = ?", me["id"])
        return db.insert("addresses", user_id=me["id"], **body.model_dump())


@router.get("", response_model=list[Address])
def list_addresses(ctx: SignedIn):
    with ctx.read() as (db, me):
        return db.query("SELECT * FROM addresses WHERE user_id = ? ORDER BY id", me["id"])


@router.get("/{address_id}", response_model=Address)
def get_address(address_id: PathId, ctx: SignedIn):
    with ctx.read() as (db, me):
        return own_address(db, me, address_id)


@router.delete("/{address_id}", status_code=204)
def delete_address(address_id: PathId, ctx: SignedIn):
    with ctx.write() as (db, me):
        own_address(db, me, address_id)
        db.query("DELETE FROM addresses WHERE id = ?", address_id)
