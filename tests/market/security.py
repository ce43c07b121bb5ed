"""Passwords and bearer tokens."""

import hashlib
import hmac
import secrets
import time

import jwt
from fastapi import HTTPException

from tests.market.db import Database, Row

TOKEN_SECONDS = 90 * 24 * 3600
REFRESH_SECONDS = 365 * 24 * 3600
# Low on purpose: test runs sign up many users.
HASH_ROUNDS = 5_000


def unauthorized(detail: str = "Not authenticated") -> HTTPException:
    return HTTPException(401, detail, headers={"WWW-Authenticate": "Bearer"})


def hash_password(password: str, salt: str | None = None) -> str:
    salt = salt or secrets.token_hex(16)
    return f"{salt}${hashlib.pbkdf2_hmac('sha256', password.encode(), salt.encode(), HASH_ROUNDS).hex()}"


def password_matches(password: str, stored: str) -> bool:
    return hmac.compare_digest(hash_password(password, stored.partition("$")[0]), stored)


def digest(refresh_token: str) -> str:
    return hashlib.sha256(refresh_token.encode()).hexdigest()


def issue_tokens(db: Database, user: Row, key: str) -> Row:
    now, version, refresh_token = int(time.time()), user["token_version"], secrets.token_urlsafe(32)
    db.query(
        "INSERT INTO refresh_tokens VALUES (?, ?, ?, ?)",
        digest(refresh_token),
        user["id"],
        version,
        now + REFRESH_SECONDS,
    )
    claims = {"sub": str(user["id"]), "ver": version, "exp": now + TOKEN_SECONDS}
    return {
        "access_token": jwt.encode(claims, key, "HS256"),
        "refresh_token": refresh_token,
        "token_type": "bearer",
        "user_id": user["id"],
    }


def read_token(token: str, key: str) -> Row:
    try:
        return jwt.decode(token, key, algorithms=["HS256"])
    except jwt.InvalidTokenError:
        raise unauthorized("Invalid token") from None
