"""Documents, which their owner edits in two steps (draft, then publish) and can hand to another user."""

from dataclasses import dataclass
from sqlite3 import Connection

from aiohttp import web

from gauntlet.demo.openapi import described
from gauntlet.demo.protocol import ID, Name, RequestModel, answer, body_of, get_or_404, id_of, user_of
from gauntlet.demo.storage import OrmTable, Row

_NOT_YOURS = "This is not your document."


@dataclass
class Document(Row):
    owner: str
    text: str
    offered_to: str | None


@dataclass
class Draft(Row):
    document_id: int
    author: str
    text: str


class NewDraft(RequestModel):
    text: str


class NewDocument(NewDraft):
    offered_to: Name | None = None


class Documents:
    def __init__(self, database: Connection) -> None:
        self.documents = OrmTable(database, "documents", Document)
        self.drafts = OrmTable(database, "drafts", Draft, index="document_id")

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post("/documents", self.create),
            web.get(f"/documents/{ID}", self.read),
            web.post(f"/documents/{ID}/accept", self.accept),
            web.post(f"/documents/{ID}/drafts", self.draft),
            web.post(f"/documents/{ID}/publish", self.publish),
        ]

    @described("Create a document", takes=NewDocument, gives=Document, status=201)
    async def create(self, request: web.Request) -> web.Response:
        body = await body_of(request, NewDocument)
        return answer(await self.documents.insert(Document(user_of(request), body.text, body.offered_to)), 201)

    @described("Read a document", gives=Document, refuses=[403])
    async def read(self, request: web.Request) -> web.Response:
        return answer(await self._own_document(request))

    @described("Take over a document that is offered to you", gives=Document, refuses=[403])
    async def accept(self, request: web.Request) -> web.Response:
        user, document = user_of(request), await get_or_404(self.documents, request)
        accepted = await self.documents.update(
            document.id, "owner = :user, offered_to = NULL", where="offered_to = :user", user=user
        )
        if accepted is None:
            raise web.HTTPForbidden(text="This document is not offered to you.")
        return answer(accepted)

    @described("Draft a new text for a document", takes=NewDraft, gives=Draft, status=201, refuses=[403])
    async def draft(self, request: web.Request) -> web.Response:
        document = await self._own_document(request)
        body = await body_of(request, NewDraft)
        return answer(await self.drafts.insert(Draft(document.id, document.owner, body.text)), 201)

    @described("Publish your latest draft of a document", gives=Document, refuses=[403])
    async def publish(self, request: web.Request) -> web.Response:
        drafts = await self.drafts.select("document_id = ? AND author = ?", id_of(request), user_of(request))
        if not drafts:
            raise web.HTTPNotFound(text="You have no draft of this document.")
        latest = drafts[-1]
        published = await self.documents.update(
            latest.document_id, "text = :text", where=self._may_publish(), text=latest.text, author=latest.author
        )
        if published is None:
            raise web.HTTPForbidden(text=_NOT_YOURS)
        return answer(published)

    def _may_publish(self) -> str:
        # Bug: only the owner can make a draft, but the document may have changed hands since.
        return "true"

    async def _own_document(self, request: web.Request) -> Document:
        document = await get_or_404(self.documents, request)
        if document.owner != user_of(request):
            raise web.HTTPForbidden(text=_NOT_YOURS)
        return document


class FixedDocuments(Documents):
    """Ownership is checked again by the statement that publishes."""

    def _may_publish(self) -> str:
        return "owner = :author"


TWINS = Documents, FixedDocuments
