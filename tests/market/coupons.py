"""Discount codes that sellers hand out for their own products."""

from typing import Annotated

from fastapi import APIRouter, HTTPException
from pydantic import BaseModel, Field

from tests.market.context import SignedIn, found
from tests.market.db import Database, Row

router = APIRouter(prefix="/coupons", tags=["coupons"])

Code = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{3,32}$")]


class NewCoupon(BaseModel):
    code: Code
    percent_off: int = Field(ge=1, le=90)
    max_uses: int = Field(default=1, ge=1, le=10_000)


class Coupon(NewCoupon):
    id: int
    uses: int


def redeem(db: Database, code: str, seller_ids: set[int]) -> Row:
    """Spend one use of a coupon. Call it inside a transaction."""
    coupon = db.one("SELECT * FROM coupons WHERE code = ? ORDER BY id", code)
    if coupon is None or coupon["seller_id"] not in seller_ids:
        raise HTTPException(400, "This coupon is not valid for your cart")
    if coupon["uses"] >= coupon["max_uses"]:
        raise HTTPException(409, "This coupon is used up")
    db.query("UPDATE coupons SET uses = uses + 1 WHERE id = ?", coupon["id"])
    return coupon


@router.post("", status_code=201, response_model=Coupon)
def create_coupon(body: NewCoupon, ctx: SignedIn):
    # Bug: neither a lock nor a unique index backs the check, so one code can be created twice.
    with ctx.write(atomic=ctx.fixed) as (db, me):
        if db.one("SELECT id FROM coupons WHERE code = ?", body.code):
            raise HTTPException(409, "This code is taken")
        return db.insert("coupons", seller_id=me["id"], **body.model_dump())


@router.get("", response_model=list[Coupon])
def list_coupons(ctx: SignedIn):
    with ctx.read() as (db, me):
        return db.query("SELECT * FROM coupons WHERE seller_id = ? ORDER BY id", me["id"])


@router.get("/{code}", response_model=Coupon)
def get_coupon(code: str, ctx: SignedIn):
    with ctx.read() as (db, me):
        return found(db.one("SELECT * FROM coupons WHERE code = ? AND seller_id = ?", code, me["id"]), "Coupon")
