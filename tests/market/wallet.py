"""Store credit: a balance, and the ledger that explains it."""

from fastapi import APIRouter, HTTPException
from pydantic import BaseModel, Field

from tests.market.context import MAX_ID, SignedIn, found
from tests.market.db import Database, Row
from tests.market.idempotency import Attempt, IdempotencyKey

router = APIRouter(prefix="/wallet", tags=["wallet"])


class TopUp(BaseModel):
    amount_cents: int = Field(ge=1, le=1_000_000)


class Transfer(TopUp):
    recipient_id: int = Field(ge=1, le=MAX_ID)


class Entry(BaseModel):
    id: int
    kind: str
    amount_cents: int


class Wallet(BaseModel):
    balance_cents: int
    entries: list[Entry]


def book(db: Database, user_id: int, kind: str, amount_cents: int) -> Row:
    """Move a balance and record why. Call it inside a transaction."""
    db.query("UPDATE users SET balance_cents = balance_cents + ? WHERE id = ?", amount_cents, user_id)
    return db.insert("ledger", user_id=user_id, kind=kind, amount_cents=amount_cents)


def require_funds(user: Row, amount_cents: int) -> None:
    if user["balance_cents"] < amount_cents:
        raise HTTPException(402, "Not enough money in the wallet")


@router.get("", response_model=Wallet)
def get_wallet(ctx: SignedIn):
    # Bug: the balance and the entries come from different snapshots, so they may not add up.
    with ctx.read(atomic=ctx.fixed) as (db, me):
        entries = db.query("SELECT * FROM ledger WHERE user_id = ? ORDER BY id", me["id"])
        return {"balance_cents": me["balance_cents"], "entries": entries}


@router.post("/top-ups", status_code=201, response_model=Entry)
def top_up(body: TopUp, ctx: SignedIn, idempotency_key: IdempotencyKey = None):
    # Bug: the key is looked up before the transaction, so a retry that overlaps the first try is credited too.
    with ctx.write(atomic=ctx.fixed) as (db, me):
        attempt = Attempt(db, me["id"], "top-up", idempotency_key, body)
        if answer := attempt.earlier_answer():
            return answer
        with ctx.write():
            return attempt.remember(book(db, me["id"], "top_up", body.amount_cents))


@router.post("/transfers", status_code=201)
def transfer(body: Transfer, ctx: SignedIn):
    # Bug: the funds are checked before the transaction, so two transfers can spend the same money.
    with ctx.write(atomic=ctx.fixed) as (db, me):
        if body.recipient_id == me["id"]:
            raise HTTPException(400, "You cannot send money to yourself")
        require_funds(me, body.amount_cents)
        with ctx.write():
            found(db.one("SELECT id FROM users WHERE id = ? AND NOT closed", body.recipient_id), "Recipient")
            entry = book(db, me["id"], "transfer_out", -body.amount_cents)
            book(db, body.recipient_id, "transfer_in", body.amount_cents)
            return {"id": entry["id"], **body.model_dump()}
