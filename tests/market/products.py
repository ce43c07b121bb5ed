"""The public catalogue, and the listings that sellers put in it."""

from typing import Annotated

from fastapi import APIRouter, Header, HTTPException, Response, UploadFile
from pydantic import BaseModel, Field

from tests.market.context import Limit, Offset, PathId, Public, SignedIn, found
from tests.market.db import Database, Row

router = APIRouter(tags=["products"])

MAX_PHOTO_BYTES = 1_000_000

Title = Annotated[str, Field(min_length=1, max_length=120)]
Description = Annotated[str, Field(max_length=2000)]
Price = Annotated[int, Field(ge=1, le=1_000_000)]
Stock = Annotated[int, Field(ge=0, le=100_000)]
IfMatch = Annotated[str | None, Header()]


class NewListing(BaseModel):
    title: Title
    description: Description = ""
    price_cents: Price
    stock: Stock


class ProductChange(BaseModel):
    title: Title | None = None
    description: Description | None = None
    price_cents: Price | None = None
    stock: Stock | None = None


class Product(BaseModel):
    id: int
    seller_id: int
    title: str
    description: str
    price_cents: int
    stock: int
    photo_name: str | None
    version: int


def load_product(db: Database, product_id: int) -> Row:
    return found(db.one("SELECT * FROM products WHERE id = ? AND NOT removed", product_id), "Product")


def require_seller(product: Row, me: Row) -> None:
    if product["seller_id"] != me["id"]:
        raise HTTPException(403, "This is not your product")


def adjust_stock(db: Database, product_id: int, change: int) -> None:
    db.query("UPDATE products SET stock = stock + ?, version = version + 1 WHERE id = ?", change, product_id)


def etag(product: Row) -> str:
    return f'"{product["version"]}"'


def require_match(product: Row, if_match: str | None) -> None:
    if if_match is not None and not {"*", etag(product)} & {tag.strip() for tag in if_match.split(",")}:
        raise HTTPException(412, "The product has changed since you read it")


@router.post("/me/listings", status_code=201, response_model=Product)
def create_listing(body: NewListing, ctx: SignedIn, response: Response):
    with ctx.write() as (db, me):
        product = db.insert("products", seller_id=me["id"], **body.model_dump())
    response.headers.update({"Location": f"/products/{product['id']}", "ETag": etag(product)})
    return product


@router.get("/me/listings", response_model=list[Product])
def list_own_listings(ctx: SignedIn):
    with ctx.read() as (db, me):
        return db.query("SELECT * FROM products WHERE seller_id = ? AND NOT removed ORDER BY id", me["id"])


@router.delete("/me/listings")
def delete_all_listings(ctx: SignedIn):
    with ctx.write() as (db, me):
        rows = db.query("UPDATE products SET removed = 1 WHERE seller_id = ? AND NOT removed RETURNING id", me["id"])
        return {"deleted": len(rows)}


@router.get("/products", response_model=list[Product])
def browse_products(ctx: Public, q: str = "", limit: Limit = 50, offset: Offset = 0):
    with ctx.read() as (db, _):
        return db.query(
            "SELECT * FROM products WHERE NOT removed AND instr(lower(title), lower(?)) "
            "ORDER BY id DESC LIMIT ? OFFSET ?",
            q,
            limit,
            offset,
        )


@router.get("/products/{product_id}", response_model=Product)
def get_product(product_id: PathId, ctx: Public, response: Response):
    with ctx.read() as (db, _):
        product = load_product(db, product_id)
    response.headers["ETag"] = etag(product)
    return product


@router.patch("/products/{product_id}", response_model=Product)
def update_product(
    product_id: PathId, body: ProductChange, ctx: SignedIn, response: Response, if_match: IfMatch = None
):
    """Send the product's ETag as If-Match to avoid overwriting a change that you have not seen."""
    changes = body.model_dump(exclude_none=True)
    assignments = ", ".join([*(f"{column} = ?" for column in changes), "version = version + 1"])
    # Bug: the ETag is compared in one statement and the row written in another, so two edits of one version both win.
    with ctx.write(atomic=ctx.fixed) as (db, me):
        product = load_product(db, product_id)
        require_seller(product, me)
        require_match(product, if_match)
        sql = f"UPDATE products SET {assignments} WHERE id = ? AND NOT removed RETURNING *"
        product = found(db.one(sql, *changes.values(), product_id), "Product")
    response.headers["ETag"] = etag(product)
    return product


@router.delete("/products/{product_id}", status_code=204)
def delete_product(product_id: PathId, ctx: SignedIn, if_match: IfMatch = None):
    with ctx.write() as (db, me):
        product = load_product(db, product_id)
        require_seller(product, me)
        require_match(product, if_match)
        # Hidden and not deleted, because old orders point at it.
        db.query("UPDATE products SET removed = 1 WHERE id = ?", product_id)


@router.put("/products/{product_id}/photo")
def upload_photo(product_id: PathId, file: UploadFile, ctx: SignedIn):
    content = file.file.read(MAX_PHOTO_BYTES + 1)
    if len(content) > MAX_PHOTO_BYTES:
        raise HTTPException(413, "The photo is too large")
    name = file.filename or "photo"
    # Anything else is served as a download, so that a browser never runs it.
    known = file.content_type in ("image/png", "image/jpeg", "image/webp")
    media_type = file.content_type if known else "application/octet-stream"
    with ctx.write() as (db, me):
        product = load_product(db, product_id)
        # Bug: nothing checks that the caller is the seller.
        if ctx.fixed:
            require_seller(product, me)
        db.query("INSERT OR REPLACE INTO photos VALUES (?, ?, ?)", product_id, media_type, content)
        db.query("UPDATE products SET photo_name = ?, version = version + 1 WHERE id = ?", name, product_id)
    return {"product_id": product_id, "photo_name": name, "size": len(content)}


@router.get("/products/{product_id}/photo", response_class=Response)
def get_photo(product_id: PathId, ctx: Public):
    with ctx.read() as (db, _):
        load_product(db, product_id)
        photo = found(db.one("SELECT * FROM photos WHERE product_id = ?", product_id), "Photo")
    return Response(photo["content"], media_type=photo["media_type"])
