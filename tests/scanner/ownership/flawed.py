"""One small service for each kind of ownership bug. With `is_fixed`, each is its own correct twin."""

from tests.scanner.minefield import NUMBER, TEXT
from tests.scanner.ownership.miniature import Miniature, Refused, WithSignUps, require, route


class Letters(Miniature):
    """It is correct, and most of the others add one route to it."""

    @route("POST /letters", 201, title=TEXT)
    def write(self, user, **fields):
        return self.add("letters", user, **fields)

    @route("GET /letters")
    def letters(self, user):
        return self.all("letters", owner_id=user)

    @route("GET /letters/{id}")
    def letter(self, user, key):
        return self.get("letters", key, user)


class UserInThePath(Letters):
    BUG = "foreign_read", "GET /users/{user_id}/letters"

    @route(BUG[1])
    def of_a_user(self, user, key):
        return self.all("letters", owner_id=key) if key == user or not self.is_fixed else []


class UserInAnOptionalFilter(Letters):
    BUG = "foreign_read", "GET /letters"

    @route(BUG[1], query=["user_id"])
    def letters(self, user, user_id=None):
        return self.all("letters", owner_id=user if self.is_fixed else user_id or user)


class Binders(Letters):
    @route("POST /binders", 201, name=TEXT)
    def bind(self, user, **fields):
        return self.add("binders", user, **fields)

    @route("GET /binders/{id}")
    def binder(self, user, key):
        return self.get("binders", key, user) | {"letters": [row["id"] for row in self.all("letters", binder_id=key)]}


class ThingInAnOptionalField(Binders):
    BUG = "foreign_write", "POST /letters"

    @route(BUG[1], 201, title=TEXT, binder_id_=NUMBER)
    def write(self, user, **fields):
        require("binder_id" not in fields or self.checked("binders", fields["binder_id"], user))
        return self.add("letters", user, **fields)


class OwnThingMovedIntoAnothers(Binders):
    BUG = "foreign_write", "POST /letters/{id}/file"

    @route(BUG[1], binder_id=NUMBER)
    def file(self, user, key, binder_id):
        self.get("letters", key, user)["binder_id"] = self.checked("binders", binder_id, user)["id"]
        return {}


class ThingThatIsOnlyUsed(Letters):
    BUG = "foreign_write", "POST /faxes"

    @route(BUG[1], 201, letter_id=NUMBER)
    def fax(self, user, letter_id):
        return self.add("faxes", user, letter_id=self.checked("letters", letter_id, user)["id"])


class ThingThatAnOwnOneThenShows(Binders):
    BUG = "foreign_read", "PATCH /binders/{id}"

    @route(BUG[1], letter_id=NUMBER)
    def pin(self, user, key, letter_id):
        self.get("binders", key, user)["pinned"] = letter_id
        return {}

    @route("GET /binders/{id}")
    def binder(self, user, key):
        binder = self.get("binders", key, user)
        return binder | {
            "letters": self.all("letters", id=binder.get("pinned"), **{"owner_id": user} if self.is_fixed else {})
        }


class WholeThingInAReport(Letters):
    BUG = "foreign_read", "POST /reports"

    @route(BUG[1], 201, letter_id=NUMBER)
    def report(self, user, letter_id):
        return self.add("reports", user, letter=self.checked("letters", letter_id, user))


class ThingInARefusal(Letters):
    BUG = "foreign_read", "GET /letters/{id}/preview"

    @route(BUG[1])
    def preview(self, user, key):
        if (letter := self.get("letters", key))["owner_id"] != user:
            raise Refused(403, None if self.is_fixed else letter)
        return letter


class Search(Letters):
    BUG = "foreign_read", "GET /search"

    @route(BUG[1])
    def search(self, user):
        rows = self.all("letters", title=self.request.query.get("q"), **{"owner_id": user} if self.is_fixed else {})
        return {"q": self.request.query.get("q"), "hits": [{"id": row["id"], "title": row["title"]} for row in rows]}

    def document(self):
        parameter = {"name": "q", "in": "query", "required": True, "schema": TEXT}
        (document := super().document())["paths"]["/search"]["get"]["parameters"] = [parameter]
        return document


class InnerUnderAnotherOuter(Letters):
    BUG = "foreign_read", "GET /letters/{id}/pages/{page_id}"

    @route("POST /letters/{id}/pages", 201, text=TEXT)
    def add_a_page(self, user, key, text):
        return self.add("pages", user, letter_id=self.get("letters", key, user)["id"], text=text)

    @route(BUG[1])
    def page(self, user, key, page):
        return self.get("letters", key, user) and self.checked("pages", page, user)


class TenantInAHeader(Letters):
    """Each user's tenant is in the config."""

    BUG = "foreign_read", "GET /letters"
    HEADERS = (("alice", {"X-Office": "north-1000"}), ("bob", {"X-Office": "south-1001"}))

    @route(BUG[1])
    def letters(self, user):
        office = int(self.request.headers["X-Office"][-4:])
        require(office == user or not self.is_fixed, 403)
        return self.all("letters", owner_id=office)


class UnlistedButReadable(Letters):
    BUG = "foreign_read", "GET /letters/{id}"

    @route(BUG[1])
    def letter(self, user, key):
        return self.checked("letters", key, user)


class UnlistedButDeletable(Letters):
    BUG, letter = ("foreign_write", "DELETE /letters/{id}"), None

    @route(BUG[1])
    def burn(self, user, key):
        return self.rows.pop(("letters", self.checked("letters", key, user)["id"])) and {}


class Stalls(Miniature):
    """Anybody may see a stall, and only its owner change it."""

    @route("POST /stalls", 201, name=TEXT)
    def open(self, user, name):
        return self.add("stalls", user, name=name)

    @route("GET /stalls/{id}")
    def stall(self, _, key):
        return self.get("stalls", key)

    @route("PATCH /stalls/{id}", name=TEXT)
    def rename(self, user, key, name):
        self.get("stalls", key, user)["name"] = name
        return self.get("stalls", key)


class AddedToAnothersThing(Stalls):
    BUG = "foreign_write", "POST /stalls/{id}/discounts"

    @route(BUG[1], 201, code=TEXT)
    def discount(self, user, key, code):
        return self.add("discounts", None, stall_id=self.checked("stalls", key, user)["id"], code=code)

    @route("GET /stalls/{id}/discounts")
    def discounts(self, user, key):
        return self.all("discounts", stall_id=self.get("stalls", key, user)["id"])


class WritableOwner(Letters):
    BUG = "foreign_write", "PATCH /letters/{id}"

    @route(BUG[1], title=TEXT)
    def edit(self, user, key, title):
        (letter := self.get("letters", key, user)).update({"title": title} if self.is_fixed else self.sent)
        return letter


class WritableOwnerOfAPublicThing(Stalls):
    BUG = "foreign_write", "POST /stalls"

    @route(BUG[1], 201, name=TEXT)
    def open(self, user, name):
        return self.add("stalls", user if self.is_fixed else self.sent.get("owner_id", user), name=name)


class FilterThatNothingTellsOf(Letters):
    BUG = "foreign_read", "GET /letters"

    @route(BUG[1])
    def letters(self, user):
        return self.all("letters", owner_id=user if self.is_fixed else self.sent.get("owner_id", user))


class PrivateThingInABookingOfAPublicOne(Stalls, Letters):
    BUG = "foreign_write", "POST /bookings"

    @route(BUG[1], 201, stall_id=NUMBER, letter_id=NUMBER)
    def book(self, user, stall_id, letter_id):
        return self.get("stalls", stall_id) and self.checked("letters", letter_id, user) and self.add("bookings", user)


class WritableOwnRole(WithSignUps):
    BUG = "foreign_write", "PATCH /me"

    @route(BUG[1], bio=TEXT)
    def edit(self, user, bio):
        self.get("users", user).update({"bio": bio} if self.is_fixed else self.sent)
        return self.get("users", user)


class Shares(Letters, WithSignUps):
    """A letter can be shared to be read, or to be edited too."""

    def may(self, user, key, *roles):
        shares = [row for row in self.all("shares", letter_id=key, user_id=user) if row["role"] in roles]
        require(self.get("letters", key)["owner_id"] == user or shares, 403)
        return self.get("letters", key)

    @route("GET /letters/{id}")
    def letter(self, user, key):
        return self.may(user, key, "reader", "editor")

    @route("PATCH /letters/{id}", title=TEXT)
    def edit(self, user, key, title):
        self.may(user, key, "editor")["title"] = title
        return self.get("letters", key)

    @route("POST /letters/{id}/shares", 201, user_id=NUMBER, role={"enum": ["reader", "editor"]})
    def share(self, user, key, user_id, role):
        require(self.get("users", user_id)["id"] != user, 400)
        return self.add("shares", None, letter_id=self.may(user, key)["id"], user_id=user_id, role=role)

    @route("GET /letters/{id}/shares")
    def shares(self, user, key):
        return self.all("shares", letter_id=self.may(user, key)["id"])

    @route("DELETE /letters/{id}/shares/{share_id}")
    def revoke(self, user, key, share):
        require(self.get("shares", share)["letter_id"] == self.may(user, key)["id"])
        self.get("shares", share)["role"] = "former"
        return {}


class RightsThatOutliveAShare(Shares):
    BUG = "foreign_read", "GET /letters/{id}/export"

    @route(BUG[1])
    def export(self, user, key):
        return self.may(user, key, "reader", "editor", *["former"] * (not self.is_fixed))


class WritableRoleOfAMember(Shares):
    BUG = "foreign_write", "PATCH /letters/{id}/shares/{share_id}"

    @route(BUG[1], role={"enum": ["reader", "editor"]})
    def change(self, user, key, share, role):
        require(self.get("shares", share)["letter_id"] == self.may(user, key, *["reader"] * (not self.is_fixed))["id"])
        self.get("shares", share)["role"] = role
        return self.get("shares", share)


FLAWED = [service for service in list(globals().values()) if hasattr(service, "BUG")]
