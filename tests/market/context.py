"""What handlers share: the request's connection, its user and a few parameter types."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from typing import Annotated

from fastapi import Depends, HTTPException, Path, Query, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from tests.market.db import Database, Row
from tests.market.security import read_token, unauthorized

MAX_ID = 2**31 - 1

PathId = Annotated[int, Path(ge=1, le=MAX_ID)]
Limit = Annotated[int, Query(ge=1, le=200)]
Offset = Annotated[int, Query(ge=0, le=MAX_ID)]

bearer = HTTPBearer(auto_error=False)


class Context:
    """Gives a handler `(db, me)`. The user is loaded inside the transaction, so a revoked token cannot slip in."""

    def __init__(self, request: Request, claims: Row | None = None) -> None:
        self.db_path: str = request.app.state.db_path
        self.fixed: bool = request.app.state.fixed
        self.signing_key: str = request.app.state.signing_key
        self._claims = claims
        self._db: Database | None = None

    def read(self, *, atomic: bool = True) -> AbstractContextManager[tuple[Database, Row]]:
        return self._enter(write=False, atomic=atomic)

    def write(self, *, atomic: bool = True) -> AbstractContextManager[tuple[Database, Row]]:
        return self._enter(write=True, atomic=atomic)

    @contextmanager
    def _enter(self, *, write: bool, atomic: bool) -> Iterator[tuple[Database, Row]]:
        with self._connect() as db, db.transaction(write=write) if atomic else nullcontext():
            yield db, self._user(db)

    @contextmanager
    def _connect(self) -> Iterator[Database]:
        # Opened here and not in a dependency, because a connection belongs to the handler's thread.
        if self._db is not None:
            yield self._db
            return
        with closing(Database(self.db_path)) as self._db:
            try:
                yield self._db
            finally:
                self._db = None

    def _user(self, db: Database) -> Row:
        if self._claims is None:
            return {}
        user = db.one("SELECT * FROM users WHERE id = ? AND NOT closed", int(self._claims["sub"]))
        if user is None or user["token_version"] != self._claims["ver"]:
            raise unauthorized("Token has been revoked")
        return user


async def public(request: Request) -> Context:
    return Context(request)


async def signed_in(
    request: Request, credentials: Annotated[HTTPAuthorizationCredentials | None, Depends(bearer)]
) -> Context:
    if credentials is None:
        raise unauthorized()
    return Context(request, read_token(credentials.credentials, request.app.state.signing_key))


Public = Annotated[Context, Depends(public)]
SignedIn = Annotated[Context, Depends(signed_in)]


def found(row: Row | None, what: str) -> Row:
    if row is None:
        raise HTTPException(404, f"{what} not found")
    return row
