"""Sign-up, login, account settings and webhooks."""

import time
from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException
from pydantic import BaseModel, Field, HttpUrl

from tests.market.context import Public, SignedIn
from tests.market.security import digest, hash_password, issue_tokens, password_matches, unauthorized

router = APIRouter(tags=["accounts"])

Email = Annotated[str, Field(max_length=254, pattern=r"^[^@\s]+@[^@\s]+\.[^@\s]+$")]
Password = Annotated[str, Field(min_length=8, max_length=128)]


class Credentials(BaseModel):
    email: Email
    password: Password


class Registration(Credentials):
    name: str = Field(min_length=1, max_length=80)


class PasswordChange(BaseModel):
    current_password: Password
    new_password: Password


class Refresh(BaseModel):
    refresh_token: str = Field(min_length=1, max_length=128)


class Token(BaseModel):
    access_token: str
    refresh_token: str
    token_type: str
    user_id: int


class User(BaseModel):
    id: int
    email: str
    name: str


class NewWebhook(BaseModel):
    url: HttpUrl
    event: Literal["order.created", "order.paid", "order.shipped", "order.cancelled"]


@router.post("/auth/register", status_code=201, response_model=Token)
def register(body: Registration, ctx: Public):
    password_hash = hash_password(body.password)
    with ctx.write() as (db, _):
        if db.one("SELECT id FROM users WHERE email = ?", body.email.lower()):
            raise HTTPException(409, "This email is already registered")
        user = db.insert("users", email=body.email.lower(), name=body.name, password_hash=password_hash)
        return issue_tokens(db, user, ctx.signing_key)


@router.post("/auth/login", response_model=Token)
def login(body: Credentials, ctx: Public):
    with ctx.read() as (db, _):
        user = db.one("SELECT * FROM users WHERE email = ?", body.email.lower())
    if user is None or not password_matches(body.password, user["password_hash"]):
        raise unauthorized("Wrong email or password")
    with ctx.write() as (db, _):
        return issue_tokens(db, user, ctx.signing_key)


@router.post("/auth/refresh", response_model=Token)
def refresh(body: Refresh, ctx: Public):
    """Trades a refresh token for a new pair of tokens. Each refresh token works once."""
    # Bug: the token is looked up before the transaction that spends it, so overlapping refreshes all succeed.
    with ctx.write(atomic=ctx.fixed) as (db, _):
        user = db.one(
            "SELECT users.* FROM refresh_tokens JOIN users ON users.id = user_id "
            "WHERE digest = ? AND expires_at > ? AND refresh_tokens.token_version = users.token_version AND NOT closed",
            digest(body.refresh_token),
            int(time.time()),
        )
        if user is None:
            raise unauthorized("Invalid refresh token")
        with ctx.write():
            db.query("DELETE FROM refresh_tokens WHERE digest = ?", digest(body.refresh_token))
            return issue_tokens(db, user, ctx.signing_key)


@router.post("/auth/logout-all", status_code=204)
def log_out_everywhere(ctx: SignedIn):
    with ctx.write() as (db, me):
        db.query("UPDATE users SET token_version = token_version + 1 WHERE id = ?", me["id"])


@router.get("/me", response_model=User)
def get_me(ctx: SignedIn):
    with ctx.read() as (_, me):
        return me


@router.post("/me/password", response_model=Token)
def change_password(body: PasswordChange, ctx: SignedIn):
    """Revokes every earlier token and returns a new pair."""
    password_hash = hash_password(body.new_password)
    with ctx.write() as (db, me):
        if not password_matches(body.current_password, me["password_hash"]):
            raise HTTPException(403, "Wrong password")
        user = db.one(
            "UPDATE users SET password_hash = ?, token_version = token_version + 1 WHERE id = ? RETURNING *",
            password_hash,
            me["id"],
        )
        return issue_tokens(db, user, ctx.signing_key)


@router.delete("/me", status_code=204)
def delete_account(ctx: SignedIn):
    with ctx.write() as (db, me):
        if db.one(
            "SELECT id FROM orders WHERE (buyer_id = ? OR seller_id = ?) AND status IN ('pending', 'paid') LIMIT 1",
            me["id"],
            me["id"],
        ):
            raise HTTPException(409, "Finish or cancel your open orders first")
        for table in ("addresses", "cart_items", "exports", "idempotency", "refresh_tokens", "webhooks"):
            db.query(f"DELETE FROM {table} WHERE user_id = ?", me["id"])
        db.query("DELETE FROM coupons WHERE seller_id = ?", me["id"])
        db.query("UPDATE products SET removed = 1 WHERE seller_id = ?", me["id"])
        # The row stays, because other people's orders point at it.
        db.query("UPDATE users SET closed = 1, email = NULL, name = '', password_hash = '' WHERE id = ?", me["id"])


@router.post("/webhooks", status_code=201)
def register_webhook(body: NewWebhook, ctx: SignedIn):
    # Only stored: nothing ever calls the address.
    with ctx.write() as (db, me):
        return db.insert("webhooks", user_id=me["id"], url=str(body.url), event=body.event)


@router.get("/webhooks")
def list_webhooks(ctx: SignedIn):
    with ctx.read() as (db, me):
        return db.query("SELECT * FROM webhooks WHERE user_id = ? ORDER BY id", me["id"])
