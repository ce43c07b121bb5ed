"""Passwords and bearer tokens."""

import hashlib
import hmac
import secrets
import time

import jwt
from fastapi import HTTPException

from tests.market.db import Row

TOKEN_SECONDS = 90 * 24 * 3600
# Low on purpose: test runs sign up many users.
HASH_ROUNDS = 5_000


def unauthorized(detail: str = "Not authenticated") -> HTTPException:
    return HTTPException(401, detail, headers={"WWW-Authenticate": "Bearer"})


def hash_password(password: str, salt: str | None = None) -> str:
    salt = salt or secrets.token_hex(16)
    return f"{salt}${hashlib.pbkdf2_hmac('sha256', password.encode(), salt.encode(), HASH_ROUNDS).hex()}"


def password_matches(password: str, stored: str) -> bool:
    return hmac.compare_digest(hash_password(password, stored.partition("$")[0]), stored)


def issue_token(user: Row, key: str) -> Row:
    claims = {"sub": str(user["id"]), "ver": user["token_version"], "exp": int(time.time()) + TOKEN_SECONDS}
    return {"access_token": jwt.encode(claims, key, "HS256"), "token_type": "bearer", "user_id": user["id"]}


def read_token(token: str, key: str) -> Row:
    try:
        return jwt.decode(token, key, algorithms=["HS256"])
    except jwt.InvalidTokenError:
        raise unauthorized("Invalid token") from None
