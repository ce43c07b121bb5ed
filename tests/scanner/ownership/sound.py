"""Correct services in which a stranger is served, and which could be taken for broken ones."""

import contextlib

from tests.scanner.minefield import NUMBER, TEXT
from tests.scanner.ownership.flawed import Binders, Letters, Shares, Stalls
from tests.scanner.ownership.miniature import Miniature, Refused, WithSignUps, require, route


class CatalogueUnderAPrivateParent(Miniature):
    @route("POST /firms", 201, name=TEXT)
    def found(self, user, name):
        return self.add("firms", user, name=name)

    @route("GET /firms/{id}")
    def firm(self, user, key):
        return self.get("firms", key, user) | {"wares": self.all("wares", firm_id=key)}

    @route("POST /firms/{id}/wares", 201, title=TEXT)
    def offer(self, user, key, title):
        return self.add("wares", None, firm_id=key, title=title, firm=self.get("firms", key, user)["name"])

    @route("GET /firms/{id}/wares")
    def wares(self, _, key):
        return self.all("wares", firm_id=key)

    @route("GET /wares/{id}")
    def ware(self, _, key):
        return self.get("wares", key)

    @route("POST /baskets", 201, ware_id=NUMBER)
    def pick(self, user, ware_id):
        return self.add("baskets", user, ware_id=self.get("wares", ware_id)["id"])


class Transfers(Miniature):
    @route("POST /purses", 201, name=TEXT)
    def open(self, user, name):
        return self.add("purses", user, name=name, balance=10_000, entries=[])

    @route("GET /purses/{id}")
    def purse(self, user, key):
        return self.get("purses", key, user)

    @route("POST /transfers", 201, from_purse_id=NUMBER, to_purse_id=NUMBER, amount=NUMBER)
    def transfer(self, user, from_purse_id, to_purse_id, amount):
        for purse, step in (
            (self.get("purses", from_purse_id, user), -amount),
            (self.get("purses", to_purse_id), amount),
        ):
            purse |= {"balance": purse["balance"] + step, "entries": [*purse["entries"], step]}
        return self.add("transfers", user, amount=amount)


class Offers(Binders):
    @route("POST /handovers", 201, letter_id=NUMBER, to_binder_id=NUMBER)
    def hand_over(self, user, letter_id, to_binder_id):
        return self.get("letters", letter_id, user) and self.get("binders", to_binder_id) and self.add("offers", user)


class AnothersSlot(Miniature):
    @route("POST /slots", 201, label=TEXT)
    def offer(self, user, label):
        return self.add("slots", user, label=label, taken=False)

    @route("GET /slots/{id}")
    def slot(self, user, key):
        return self.get("slots", key, user)

    @route("POST /appointments", 201, slot_id=NUMBER)
    def take(self, user, slot_id):
        require(self.get("slots", slot_id)["owner_id"] != user, 403)
        require(not self.get("slots", slot_id)["taken"], 409)
        self.get("slots", slot_id)["taken"] = True
        return self.add("appointments", user, slot_id=slot_id)


class InvitationLink(Letters):
    @route("POST /letters/{id}/links", 201)
    def link(self, user, key):
        link = self.add("links", user, letter_id=self.get("letters", key, user)["id"])
        link["token"] = f"k{link['id']}f3a9c1d7e5b2aa01"
        return link

    @route("GET /links/{token}")
    def follow(self, _, token):
        require(links := self.all("links", token=token))
        return self.get("letters", links[0]["letter_id"])

    def document(self):
        (document := super().document())["paths"]["/links/{token}"]["get"]["parameters"][0]["schema"] = TEXT
        return document


class CommentsAndStars(Stalls):
    @route("POST /stalls/{id}/comments", 201, text=TEXT)
    def comment(self, _, key, text):
        return self.add("comments", None, stall_id=self.get("stalls", key)["id"], text=text)

    @route("GET /stalls/{id}/comments")
    def comments(self, _, key):
        return self.all("comments", stall_id=key)

    @route("POST /stalls/{id}/kudos", 201)
    def praise(self, user, key):
        self.get("stalls", key)["kudos"] = self.get("stalls", key).get("kudos", 0) + 1
        return self.add("kudos", user, stall_id=key)

    @route("PUT /stalls/{id}/star")
    def star(self, _, key):
        self.get("stalls", key)["starred"] = True
        return {}


class RolesAndNoOwners(Miniature):
    """Alice is a manager, and bob a clerk. Each may edit any record, and only a manager delete one."""

    @route("POST /records", 201, title=TEXT)
    def enter(self, _, title):
        return self.add("records", None, title=title)

    @route("GET /records")
    def records(self, _):
        return self.all("records")

    @route("GET /records/{id}")
    def record(self, _, key):
        return self.get("records", key)

    @route("PATCH /records/{id}", title=TEXT)
    def edit(self, _, key, title):
        self.get("records", key)["title"] = title
        return self.get("records", key)

    @route("DELETE /records/{id}")
    def strike(self, user, key):
        require(self.get("users", user)["username"] == "alice", 403)
        return self.rows.pop(("records", self.get("records", key)["id"]))


class Administrator(Letters):
    """Bob lists only his own letters, but he may read and delete anybody's."""

    @route("GET /letters/{id}")
    def letter(self, user, key):
        return self.get("letters", key, None if self.get("users", user)["username"] == "bob" else user)

    @route("DELETE /letters/{id}")
    def burn(self, user, key):
        return self.rows.pop(("letters", self.letter(user, key)["id"]))


class Wiki(RolesAndNoOwners):
    """Every member may edit a record, and only its author delete it."""

    @route("POST /records", 201, title=TEXT)
    def enter(self, user, title):
        return self.add("records", user, title=title)

    @route("DELETE /records/{id}")
    def strike(self, user, key):
        return self.rows.pop(("records", self.get("records", key, user)["id"]))


class Storefronts(CommentsAndStars):
    """The list has only the sender's own stalls, but they are all open to customers."""

    @route("GET /stalls")
    def mine(self, user):
        return self.all("stalls", owner_id=user)


class JobTitles(WithSignUps):
    def sign_up(self, *sender, **fields):
        user = super().sign_up(*sender, **fields)
        self.get("users", user["id"])["role"] = ""
        return user

    @route("PATCH /me", role=TEXT)
    def edit(self, user, role):
        self.get("users", user)["role"] = role
        return self.get("users", user)


class DeletesThatDoNothing(Shares):
    """A former reader's DELETE of their own remark is served, as anybody's is, and deletes nothing."""

    @route("POST /letters/{id}/remarks", 201, text=TEXT)
    def remark(self, user, key, text):
        return self.add("remarks", user, letter_id=self.may(user, key, "reader", "editor")["id"], text=text)

    @route("GET /remarks/{id}")
    def read_a_remark(self, user, key):
        return self.may(user, self.get("remarks", key)["letter_id"], "reader", "editor") and self.get("remarks", key)

    @route("DELETE /remarks/{id}")
    def withdraw(self, user, key):
        with contextlib.suppress(Refused):
            del self.rows["remarks", self.read_a_remark(user, self.get("remarks", key, user)["id"])["id"]]
        return {}


class Tags(Letters):
    """A tag is only a word, so a stranger's letter may have the same."""

    @route("POST /letters/{id}/tags", 201, name=TEXT)
    def tag(self, user, key, name):
        self.get("letters", key, user)["tags"] = [name]
        return {"name": name}

    @route("PUT /letters/{id}/tags", tags={"type": "array", "items": TEXT})
    def retag(self, user, key, tags):
        self.get("letters", key, user)["tags"] = tags
        return {}


class WithdrawnGifts(Letters, WithSignUps):
    """A gift stays in the lists of both its parties after it is cancelled."""

    @route("POST /gifts", 201, letter_id=NUMBER, to_user_id=NUMBER, note=TEXT)
    def give(self, user, letter_id, to_user_id, note):
        require(self.get("users", user_id := to_user_id)["id"] != user, 400)
        title = self.get("letters", letter_id, user)["title"]
        return self.add("gifts", user, user_id=user_id, title=title, note=note, status="open")

    @route("GET /gifts")
    def gifts(self, user):
        return self.all("gifts", owner_id=user) + self.all("gifts", user_id=user)

    @route("POST /gifts/{id}/cancel")
    def cancel(self, user, key):
        self.get("gifts", key, user)["status"] = "cancelled"
        return self.get("gifts", key)
