"""Stored answers, so that a client can safely retry a request with the same Idempotency-Key."""

import json
from dataclasses import dataclass
from typing import Annotated

from fastapi import Header, HTTPException
from pydantic import BaseModel

from tests.market.db import Database, Row

IdempotencyKey = Annotated[str | None, Header(min_length=1, max_length=128)]


@dataclass
class Attempt:
    db: Database
    user_id: int
    scope: str
    key: str | None
    body: BaseModel

    def earlier_answer(self) -> Row | None:
        if self.key is None:
            return None
        row = self.db.one(
            "SELECT * FROM idempotency WHERE user_id = ? AND scope = ? AND key = ?", self.user_id, self.scope, self.key
        )
        if row is None:
            return None
        if row["request"] != self.body.model_dump_json():
            raise HTTPException(409, "This Idempotency-Key was used for a different request")
        return json.loads(row["response"])

    def remember(self, answer: Row) -> Row:
        if self.key is not None:
            values = (self.user_id, self.scope, self.key, self.body.model_dump_json(), json.dumps(answer))
            self.db.query("INSERT OR IGNORE INTO idempotency VALUES (?, ?, ?, ?, ?)", *values)
        return answer
