"""The cart, and the checkout that turns it into orders."""

from fastapi import APIRouter, HTTPException
from pydantic import BaseModel, Field

from tests.market.addresses import label, own_address
from tests.market.context import MAX_ID, PathId, SignedIn, found
from tests.market.coupons import Code, redeem
from tests.market.db import Database, Row
from tests.market.idempotency import Attempt, IdempotencyKey
from tests.market.orders import Order, with_items
from tests.market.products import adjust_stock, load_product

router = APIRouter(tags=["cart"])


class CartItem(BaseModel):
    product_id: int = Field(ge=1, le=MAX_ID)
    quantity: int = Field(default=1, ge=1, le=100)


class Checkout(BaseModel):
    address_id: int = Field(ge=1, le=MAX_ID)
    coupon_code: Code | None = None


class Receipt(BaseModel):
    orders: list[Order]


def cart_lines(db: Database, me: Row) -> list[Row]:
    return db.query(
        "SELECT product_id, seller_id, title, price_cents, quantity, stock >= quantity AS in_stock "
        "FROM cart_items JOIN products ON products.id = product_id "
        "WHERE user_id = ? AND NOT removed ORDER BY product_id",
        me["id"],
    )


def subtotal(lines: list[Row]) -> int:
    return sum(line["price_cents"] * line["quantity"] for line in lines)


def place_order(db: Database, me: Row, lines: list[Row], address: Row, coupon: Row | None) -> Row:
    seller_id, total, code = lines[0]["seller_id"], subtotal(lines), None
    if coupon and coupon["seller_id"] == seller_id:
        total -= total * coupon["percent_off"] // 100
        code = coupon["code"]
    order = db.insert(
        "orders", buyer_id=me["id"], seller_id=seller_id, total_cents=total, coupon_code=code, ship_to=label(address)
    )
    for line in lines:
        item = {name: line[name] for name in ("product_id", "title", "price_cents", "quantity")}
        db.insert("order_items", order_id=order["id"], **item)
        adjust_stock(db, line["product_id"], -line["quantity"])
    return with_items(db, order)


@router.get("/cart")
def get_cart(ctx: SignedIn):
    with ctx.read() as (db, me):
        lines = cart_lines(db, me)
    return {"items": [line | {"in_stock": bool(line["in_stock"])} for line in lines], "total_cents": subtotal(lines)}


@router.post("/cart/items")
def add_to_cart(body: CartItem, ctx: SignedIn):
    """Adds to whatever quantity is already in the cart."""
    # Bug: the quantity is read, raised and written back without a lock, so one of two additions is lost.
    with ctx.write(atomic=ctx.fixed) as (db, me):
        load_product(db, body.product_id)
        line = db.one("SELECT quantity FROM cart_items WHERE user_id = ? AND product_id = ?", me["id"], body.product_id)
        quantity = body.quantity + (line["quantity"] if line else 0)
        db.query("INSERT OR REPLACE INTO cart_items VALUES (?, ?, ?)", me["id"], body.product_id, quantity)
        return {"product_id": body.product_id, "quantity": quantity}


@router.delete("/cart/items/{product_id}", status_code=204)
def remove_from_cart(product_id: PathId, ctx: SignedIn):
    with ctx.write() as (db, me):
        line = db.one("DELETE FROM cart_items WHERE user_id = ? AND product_id = ? RETURNING *", me["id"], product_id)
        found(line, "Cart item")


@router.post("/checkout", status_code=201, response_model=Receipt)
def check_out(body: Checkout, ctx: SignedIn, idempotency_key: IdempotencyKey = None):
    """Reserves the stock, makes one pending order for each seller and empties the cart."""
    # Bug: the stock is checked before the transaction, so two buyers can both get the last unit.
    with ctx.write(atomic=ctx.fixed) as (db, me):
        short = [line["title"] for line in cart_lines(db, me) if not line["in_stock"]]
        with ctx.write():
            attempt = Attempt(db, me["id"], "checkout", idempotency_key, body)
            if answer := attempt.earlier_answer():
                return answer
            address = own_address(db, me, body.address_id)
            lines = cart_lines(db, me)
            if not lines:
                raise HTTPException(409, "The cart is empty")
            if short:
                raise HTTPException(409, f"Not enough stock: {', '.join(short)}")
            sellers = {line["seller_id"] for line in lines}
            coupon = redeem(db, body.coupon_code, sellers) if body.coupon_code else None
            orders = [
                place_order(db, me, [line for line in lines if line["seller_id"] == seller], address, coupon)
                for seller in sorted(sellers)
            ]
            db.query("DELETE FROM cart_items WHERE user_id = ?", me["id"])
            return attempt.remember({"orders": orders})
