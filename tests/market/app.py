"""Run with `python -m tests.market.app --port P --db FILE [--fixed]`."""

import argparse
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse

from tests.market import accounts, addresses, cart, coupons, exports, orders, products, wallet
from tests.market.db import Database, prepare


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    # This connection stays open, or SQLite would tear down the WAL whenever the last request ends.
    with closing(Database(app.state.db_path)) as db:
        for export in db.query("SELECT * FROM exports WHERE status = 'queued'"):
            exports.build_export(app.state.db_path, export)
        yield


async def invalid_request(request: Request, error: RequestValidationError) -> JSONResponse:
    # The default answer echoes the input, which may hold a password or not be valid JSON at all.
    problems = [{name: problem[name] for name in ("loc", "msg", "type")} for problem in error.errors()]
    return JSONResponse({"detail": problems}, status_code=422)


def create_app(db_path: str | Path, fixed: bool = False) -> FastAPI:
    app = FastAPI(title="Market", version="1.0.0", lifespan=lifespan)
    app.state.db_path = str(db_path)
    app.state.fixed = fixed
    app.state.signing_key = prepare(str(db_path))
    app.add_exception_handler(RequestValidationError, invalid_request)
    for module in (accounts, addresses, wallet, products, coupons, cart, orders, exports):
        app.include_router(module.router)
    return app


def main() -> None:
    parser = argparse.ArgumentParser(description="A small marketplace.")
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--fd", type=int, help="a listening socket, in the place of a port")
    parser.add_argument("--db", type=Path, required=True, help="the SQLite file, created if missing")
    parser.add_argument("--fixed", action="store_true", help="run without the planted bugs")
    args = parser.parse_args()
    uvicorn.run(create_app(args.db, args.fixed), host="127.0.0.1", port=args.port, fd=args.fd, log_level="warning")


if __name__ == "__main__":
    main()
