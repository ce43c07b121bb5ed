"""A FastAPI shop whose state is in one SQLite file, so that several processes can serve it.

SHOP_DATABASE names the file, SHOP_FIXED mends its three races, and SHOP_TOKEN_SECONDS is the life of a JWT.
"""

import asyncio
import hashlib
import hmac
import os
import secrets
import sqlite3
import time
from typing import Annotated

import jwt
from fastapi import BackgroundTasks, Body, Depends, FastAPI, Form, Header, HTTPException, Request, UploadFile
from fastapi.responses import HTMLResponse, RedirectResponse

FIXED = bool(os.environ.get("SHOP_FIXED"))
TOKEN_SECONDS = int(os.environ.get("SHOP_TOKEN_SECONDS", "600"))
SIGNING_KEY = "a key that is long enough for HS256"
WEBHOOK_SECRET = b"whsec_0123456789"

app, coupon_lock = FastAPI(), asyncio.Lock()
database = sqlite3.connect(os.environ["SHOP_DATABASE"], isolation_level=None, timeout=30)
database.row_factory = sqlite3.Row
database.execute("PRAGMA synchronous = OFF")
database.executescript("""
    CREATE TABLE IF NOT EXISTS users (name PRIMARY KEY, password);
    CREATE TABLE IF NOT EXISTS sessions (id PRIMARY KEY, csrf, name);
    CREATE TABLE IF NOT EXISTS orders (
        id INTEGER PRIMARY KEY, owner, total, paid DEFAULT 0, refunded DEFAULT 0, coupons DEFAULT 0
    );
    CREATE TABLE IF NOT EXISTS jobs (id INTEGER PRIMARY KEY, state);
    CREATE TABLE IF NOT EXISTS events (id PRIMARY KEY);
    CREATE TABLE IF NOT EXISTS tokens (name);
""")


def one(query, *values):
    rows = database.execute(query, values).fetchall()
    return dict(rows[0]) if rows else None


def changed(query, *values):
    return database.execute(query, values).rowcount


async def current_user(request: Request):
    if session := one("SELECT * FROM sessions WHERE id = ? AND name NOT NULL", request.cookies.get("session")):
        if request.method != "GET" and request.headers.get("X-CSRF-Token") != session["csrf"]:
            raise HTTPException(403, "No CSRF token")
        return session["name"]
    try:
        return jwt.decode(request.headers.get("Authorization", "").removeprefix("Bearer "), SIGNING_KEY, ["HS256"])[
            "sub"
        ]
    except jwt.InvalidTokenError:
        raise HTTPException(401, "Not logged in") from None


async def own_order(order_id: int, user: Annotated[str, Depends(current_user)]):
    if order := one("SELECT * FROM orders WHERE id = ? AND owner = ?", order_id, user):
        return order
    raise HTTPException(404)


User, Order, Field = Annotated[str, Depends(current_user)], Annotated[dict, Depends(own_order)], Annotated[str, Form()]


def check_password(name, password):
    if not one("SELECT * FROM users WHERE name = ? AND password = ?", name, password):
        raise HTTPException(401, "Wrong name or password")


@app.get("/health")
async def health():
    return one("SELECT count(*) AS tokens FROM tokens")


@app.post("/signup", status_code=201)
async def sign_up(username: Annotated[str, Body()], password: Annotated[str, Body()]):
    if not changed("INSERT OR IGNORE INTO users VALUES (?, ?)", username, password):
        raise HTTPException(409, "Taken")


@app.post("/auth/token")
async def token(username: Field, password: Field):
    check_password(username, password)
    changed("INSERT INTO tokens VALUES (?)", username)
    return {"access_token": jwt.encode({"sub": username, "exp": int(time.time()) + TOKEN_SECONDS}, SIGNING_KEY)}


@app.get("/login")
async def login_form():
    session, csrf = secrets.token_hex(16), secrets.token_hex(16)
    changed("INSERT INTO sessions VALUES (?, ?, NULL)", session, csrf)
    page = HTMLResponse(f'<form method="post"><input type="hidden" name="csrf" value="{csrf}"></form>')
    page.set_cookie("session", session)
    return page


@app.post("/login")
async def log_in(request: Request, username: Field, password: Field, csrf: Field):
    check_password(username, password)
    if not changed(
        "UPDATE sessions SET name = ? WHERE id = ? AND csrf = ?", username, request.cookies.get("session"), csrf
    ):
        raise HTTPException(403, "No CSRF token")
    return RedirectResponse("/", 303)


@app.post("/orders", status_code=201)
async def create_order(user: User, total: Annotated[int, Body(embed=True)]):
    return one("INSERT INTO orders (owner, total) VALUES (?, ?) RETURNING *", user, total)


@app.get("/orders/{order_id}")
async def read_order(order: Order):
    return order


@app.post("/orders/{order_id}/receipt")
async def upload_receipt(order: Order, image: UploadFile):
    return {
        "name": image.filename,
        "type": image.content_type,
        "sha256": hashlib.sha256(await image.read()).hexdigest(),
    }


@app.post("/orders/{order_id}/refunds", status_code=202)
async def refund(order: Order, amount: Annotated[int, Body(embed=True)], tasks: BackgroundTasks):
    job = one("INSERT INTO jobs (state) VALUES ('queued') RETURNING id")["id"]

    async def work():
        before = one("SELECT * FROM orders WHERE id = ?", order["id"])["refunded"]
        await asyncio.sleep(0.06)
        if FIXED:
            changed("UPDATE orders SET refunded = refunded + ? WHERE id = ?", amount, order["id"])
        else:
            changed("UPDATE orders SET refunded = ? WHERE id = ?", before + amount, order["id"])
        changed("UPDATE jobs SET state = 'done' WHERE id = ?", job)

    tasks.add_task(work)
    return {"job": job}


@app.get("/jobs/{job}")
async def read_job(job: int, user: User):
    return one("SELECT * FROM jobs WHERE id = ?", job)


@app.post("/orders/{order_id}/coupon")
async def redeem_coupon(order: Order):
    async with coupon_lock:
        is_used = one("SELECT * FROM orders WHERE id = ?", order["id"])["coupons"]
        await asyncio.sleep(0.02)
        if is_used or not changed(
            "UPDATE orders SET coupons = coupons + 1 WHERE id = ? AND NOT (coupons AND ?)", order["id"], FIXED
        ):
            raise HTTPException(409, "Used")


@app.post("/webhooks/payment")
async def payment(request: Request, x_signature: Annotated[str, Header()]):
    given = dict(part.split("=") for part in x_signature.split(","))
    expected = hmac.digest(WEBHOOK_SECRET, f"{given['t']}.".encode() + await request.body(), "sha256").hex()
    if given["v1"] != expected or abs(time.time() - int(given["t"])) > 300:
        raise HTTPException(400, "Bad signature")
    event = await request.json()
    is_known = one("SELECT * FROM events WHERE id = ?", event["id"])
    await asyncio.sleep(0.01)
    is_new = changed("INSERT OR IGNORE INTO events VALUES (?)", event["id"])
    if is_new if FIXED else not is_known:
        changed("UPDATE orders SET paid = paid + ? WHERE id = ?", event["amount"], event["order"])
