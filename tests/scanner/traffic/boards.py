"""A small GraphQL service of boards and cards. Anyone signed in can read and vote; only the owner can edit."""

import asyncio
import itertools
import secrets

import aiohttp
from aiohttp import web
from graphql import GraphQLError, build_schema, graphql

PASSWORD = "plenty-of-sticky-notes"
WINDOW_SECONDS = 0.004

SCHEMA = build_schema("""
type User { id: ID!, username: String! }
type Session { token: String!, user: User! }
type Board { id: ID!, name: String!, owner: User!, cards: [Card!]! }
type Card { id: ID!, boardId: ID!, title: String!, description: String!, votes: Int! }

type Query {
  me: User
  board(id: ID!): Board
  "The caller's own boards."
  boards: [Board!]
  card(id: ID!): Card
}

type Mutation {
  signUp(username: String!, password: String!): User
  logIn(username: String!, password: String!): Session
  createBoard(name: String!): Board
  renameBoard(id: ID!, name: String!): Board
  addCard(boardId: ID!, title: String!, description: String! = ""): Card
  "Changes only the fields that are given."
  updateCard(id: ID!, title: String, description: String): Card
  "Each user can vote for a card once."
  voteCard(id: ID!): Card
  deleteCard(id: ID!): Boolean
  deleteBoard(id: ID!): Boolean
}
""")


def refusal(code, message):
    return GraphQLError(message, extensions={"code": code})


def found(table, key, what):
    if key not in table:
        raise refusal("NOT_FOUND", f"No such {what}.")
    return table[key]


class Boards:
    """Unless `fixed`, voteCard and updateCard race, and anyone can call deleteCard."""

    def __init__(self, fixed: bool):
        self.fixed, self._ids = fixed, map(str, itertools.count(1))
        self.users, self.tokens, self.boards, self.cards = {}, {}, {}, {}
        self._root = {
            "me": self._user,
            "board": self._board,
            "boards": self._boards,
            "card": self._card,
            "signUp": self._sign_up,
            "logIn": self._log_in,
            "createBoard": self._create_board,
            "renameBoard": self._rename_board,
            "addCard": self._add_card,
            "updateCard": self._update_card,
            "voteCard": self._vote_card,
            "deleteCard": self._delete_card,
            "deleteBoard": self._delete_board,
        }

    async def __call__(self, request):
        if request.path != "/graphql":
            return web.json_response({"error": "No such thing."}, status=404)
        if request.method != "POST":
            return web.json_response({"error": "Use POST."}, status=405, headers={"Allow": "POST"})
        try:
            body = await request.json()
        except ValueError:
            body = None
        if not (
            isinstance(body, dict)
            and isinstance(body.get("query"), str)
            and isinstance(body.get("variables"), dict | None)
        ):
            return web.json_response({"errors": [{"message": "Not a GraphQL request."}]}, status=400)
        result = await graphql(
            SCHEMA,
            body["query"],
            root_value=self._root,
            context_value=request,
            variable_values=body.get("variables"),
            operation_name=body.get("operationName"),
        )
        return web.json_response(result.formatted)

    def _user(self, info):
        scheme, _, token = info.context.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer" or token not in self.tokens:
            raise refusal("UNAUTHENTICATED", "Log in.")
        return self.tokens[token]

    def _board(self, info, id):
        self._user(info)
        return found(self.boards, id, "board")

    def _boards(self, info):
        user = self._user(info)
        return [board for board in self.boards.values() if board["owner"] is user]

    def _card(self, info, id):
        self._user(info)
        return found(self.cards, id, "card")

    def _own_board(self, info, id):
        board = self._board(info, id)
        if board["owner"] is not self._user(info):
            raise refusal("FORBIDDEN", "Not your board.")
        return board

    def _own_card(self, info, id):
        card = self._card(info, id)
        self._own_board(info, card["boardId"])
        return card

    def _sign_up(self, info, username, password):
        if username in self.users:
            raise refusal("CONFLICT", "This username is taken.")
        user = self.users[username] = {"id": next(self._ids), "username": username, "password": password}
        return user

    def _log_in(self, info, username, password):
        user = self.users.get(username)
        if user is None or user["password"] != password:
            raise refusal("UNAUTHENTICATED", "Wrong username or password.")
        token = secrets.token_urlsafe(24)
        self.tokens[token] = user
        return {"token": token, "user": user}

    def _create_board(self, info, name):
        board = {"owner": self._user(info), "id": next(self._ids), "name": name, "cards": []}
        self.boards[board["id"]] = board
        return board

    def _rename_board(self, info, id, name):
        board = self._own_board(info, id)
        board["name"] = name
        return board

    def _add_card(self, info, **fields):
        board = self._own_board(info, fields["boardId"])
        card = fields | {"id": next(self._ids), "votes": 0, "voters": set()}
        self.cards[card["id"]] = card
        board["cards"].append(card)
        return card

    async def _update_card(self, info, id, **fields):
        card = self._own_card(info, id)
        changes = {name: value for name, value in fields.items() if value is not None}
        if not self.fixed:
            # Bug: both fields are written back, so an overlapping change to the other one is lost.
            changes = {"title": card["title"], "description": card["description"]} | changes
            await asyncio.sleep(WINDOW_SECONDS)
        card |= changes
        return card

    async def _vote_card(self, info, id):
        card, voter = self._card(info, id), self._user(info)["id"]
        if voter in card["voters"]:
            raise refusal("CONFLICT", "You have already voted for this card.")
        if not self.fixed:
            # Bug: the vote is recorded well after the check, so one user can be counted twice.
            await asyncio.sleep(WINDOW_SECONDS)
        card["voters"].add(voter)
        card["votes"] += 1
        return card

    def _delete_card(self, info, id):
        # Bug: nothing checks that the caller owns the board.
        card = self._own_card(info, id) if self.fixed else self._card(info, id)
        self.boards[card["boardId"]]["cards"].remove(card)
        del self.cards[id]
        return True

    def _delete_board(self, info, id):
        for card in self._own_board(info, id)["cards"]:
            del self.cards[card["id"]]
        del self.boards[id]
        return True


async def use(url):
    """Two users call every operation, one request at a time. `url` is the service's root."""
    async with aiohttp.ClientSession() as session:

        async def call(token, query, **variables):
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            body = {"query": query} | ({"variables": variables} if variables else {})
            async with session.post(f"{str(url).rstrip('/')}/graphql", json=body, headers=headers) as response:
                response.raise_for_status()
                answer = await response.json()
            assert "errors" not in answer, answer
            (value,) = answer["data"].values()
            return value

        async def join(name):
            account = {"username": f"{name}-{secrets.token_hex(4)}", "password": PASSWORD}
            parameters, arguments = "$username: String!, $password: String!", "username: $username, password: $password"
            await call(None, f"mutation SignUp({parameters}) {{ signUp({arguments}) {{ id username }} }}", **account)
            query = f"mutation LogIn({parameters}) {{ logIn({arguments}) {{ token user {{ id }} }} }}"
            return (await call(None, query, **account))["token"]

        ann, ben = await join("ann"), await join("ben")
        assert (await call(ann, "{ me { id username } }"))["username"].startswith("ann-")

        query = "mutation CreateBoard($name: String!) { createBoard(name: $name) { id name } }"
        board = (await call(ann, query, name="Roadmap"))["id"]
        await call(ann, f'mutation {{ renameBoard(id: "{board}", name: "Spring roadmap") {{ id name }} }}')
        assert await call(ann, "query Boards { boards { id name } }") == [{"id": board, "name": "Spring roadmap"}]

        fields = "{ id title description votes }"
        query = (
            "mutation AddCard($boardId: ID!, $title: String!, $description: String!) "
            f"{{ addCard(boardId: $boardId, title: $title, description: $description) {fields} }}"
        )
        card = (await call(ann, query, boardId=board, title="Dark mode", description="Often asked for."))["id"]
        spare = (await call(ann, f'mutation {{ addCard(boardId: "{board}", title: "Fax support") {fields} }}'))["id"]

        query = (
            "mutation UpdateCard($id: ID!, $title: String, $description: String) "
            f"{{ updateCard(id: $id, title: $title, description: $description) {fields} }}"
        )
        await call(ann, query, id=card, title="Dark theme")
        await call(ann, query, id=card, description="Follows the system setting.")
        for voter in (ann, ben):
            await call(voter, "mutation VoteCard($id: ID!) { voteCard(id: $id) { id votes } }", id=card)
        seen = await call(ann, f"query Card($id: ID!) {{ card(id: $id) {fields} }}", id=card)
        assert seen == {"id": card, "title": "Dark theme", "description": "Follows the system setting.", "votes": 2}

        await call(ann, "mutation DeleteCard($id: ID!) { deleteCard(id: $id) }", id=spare)
        assert (await call(ann, f'{{ board(id: "{board}") {{ id name cards {fields} }} }}'))["cards"] == [seen]
        await call(ann, f'mutation {{ deleteBoard(id: "{board}") }}')
        assert await call(ann, "query Boards { boards { id name } }") == []
