"""Orders go from pending to paid to shipped, or are cancelled. The market holds the money until they ship."""

from typing import Literal

from fastapi import APIRouter, HTTPException
from pydantic import BaseModel, Field

from tests.market.addresses import label, own_address
from tests.market.context import MAX_ID, Limit, Offset, PathId, SignedIn, found
from tests.market.db import Database, Row
from tests.market.products import adjust_stock
from tests.market.wallet import book, require_funds

router = APIRouter(prefix="/orders", tags=["orders"])

Role = Literal["buyer", "seller"]


class OrderItem(BaseModel):
    product_id: int
    title: str
    price_cents: int
    quantity: int


class OrderSummary(BaseModel):
    id: int
    buyer_id: int
    seller_id: int
    status: Literal["pending", "paid", "shipped", "cancelled"]
    total_cents: int
    coupon_code: str | None
    ship_to: str
    tracking_number: str | None


class Order(OrderSummary):
    items: list[OrderItem]


class AddressChange(BaseModel):
    address_id: int = Field(ge=1, le=MAX_ID)


class Shipment(BaseModel):
    tracking_number: str = Field(min_length=1, max_length=64)


def load_order(db: Database, me: Row, order_id: int, role: Role | None = None) -> Row:
    order = found(
        db.one("SELECT * FROM orders WHERE id = ? AND ? IN (buyer_id, seller_id)", order_id, me["id"]), "Order"
    )
    if role and order[f"{role}_id"] != me["id"]:
        raise HTTPException(403, f"Only the {role} can do this")
    return order


def with_items(db: Database, order: Row) -> Row:
    return order | {"items": db.query("SELECT * FROM order_items WHERE order_id = ? ORDER BY product_id", order["id"])}


def require_status(order: Row, *allowed: str) -> None:
    if order["status"] not in allowed:
        raise HTTPException(409, f"The order is {order['status']}")


def save(db: Database, order_id: int, **changes: str) -> Row:
    assignments = ", ".join(f"{column} = ?" for column in changes)
    order = db.one(f"UPDATE orders SET {assignments} WHERE id = ? RETURNING *", *changes.values(), order_id)
    return with_items(db, order)


@router.get("", response_model=list[OrderSummary])
def list_orders(ctx: SignedIn, role: Role = "buyer", limit: Limit = 50, offset: Offset = 0):
    with ctx.read() as (db, me):
        sql = f"SELECT * FROM orders WHERE {role}_id = ? ORDER BY id DESC LIMIT ? OFFSET ?"
        return db.query(sql, me["id"], limit, offset)


@router.get("/{order_id}", response_model=Order)
def get_order(order_id: PathId, ctx: SignedIn):
    with ctx.read() as (db, me):
        return with_items(db, load_order(db, me, order_id))


@router.patch("/{order_id}", response_model=Order)
def change_delivery_address(order_id: PathId, body: AddressChange, ctx: SignedIn):
    with ctx.write() as (db, me):
        require_status(load_order(db, me, order_id, "buyer"), "pending", "paid")
        if ctx.fixed:
            address = own_address(db, me, body.address_id)
        else:
            # Bug: the address is found by id alone, so anyone's address ends up on the caller's order.
            address = found(db.one("SELECT * FROM addresses WHERE id = ?", body.address_id), "Address")
        return save(db, order_id, ship_to=label(address))


@router.post("/{order_id}/pay", response_model=Order)
def pay_order(order_id: PathId, ctx: SignedIn):
    with ctx.write() as (db, me):
        order = load_order(db, me, order_id, "buyer")
        require_status(order, "pending")
        require_funds(me, order["total_cents"])
        book(db, me["id"], "purchase", -order["total_cents"])
        return save(db, order_id, status="paid")


@router.post("/{order_id}/ship", response_model=Order)
def ship_order(order_id: PathId, body: Shipment, ctx: SignedIn):
    with ctx.write() as (db, me):
        order = load_order(db, me, order_id, "seller")
        require_status(order, "paid")
        book(db, me["id"], "sale", order["total_cents"])
        return save(db, order_id, status="shipped", tracking_number=body.tracking_number)


@router.post("/{order_id}/cancel", response_model=Order)
def cancel_order(order_id: PathId, ctx: SignedIn):
    """Either side can cancel until the order ships. The stock goes back and any payment is refunded."""
    # Bug: the status is read before the transaction, so an order can be refunded twice, or after it has shipped.
    with ctx.write(atomic=ctx.fixed) as (db, me):
        order = load_order(db, me, order_id)
        require_status(order, "pending", "paid")
        with ctx.write():
            if order["status"] == "paid":
                book(db, order["buyer_id"], "refund", order["total_cents"])
            cancelled = save(db, order_id, status="cancelled")
            for item in cancelled["items"]:
                adjust_stock(db, item["product_id"], item["quantity"])
            return cancelled
