"""Wallets, which must never pay out more than they hold."""

from dataclasses import dataclass
from sqlite3 import Connection

from aiohttp import web
from pydantic import Field

from gauntlet.demo.openapi import described
from gauntlet.demo.protocol import ID, RequestModel, answer, body_of, get_or_404, user_of
from gauntlet.demo.storage import OrmTable, Row

_MAX_AMOUNT = 10**12


@dataclass
class Wallet(Row):
    owner: str
    balance: int


class NewWallet(RequestModel):
    balance: int = Field(ge=0, le=_MAX_AMOUNT)


class Withdrawal(RequestModel):
    amount: int = Field(gt=0, le=_MAX_AMOUNT)


class Wallets:
    def __init__(self, database: Connection) -> None:
        self.wallets = OrmTable(database, "wallets", Wallet)

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post("/wallets", self.create),
            web.get(f"/wallets/{ID}", self.read),
            web.post(f"/wallets/{ID}/withdraw", self.withdraw),
        ]

    @described("Create a wallet", takes=NewWallet, gives=Wallet, status=201)
    async def create(self, request: web.Request) -> web.Response:
        body = await body_of(request, NewWallet)
        return answer(await self.wallets.insert(Wallet(user_of(request), body.balance)), 201)

    @described("Read a wallet", gives=Wallet, refuses=[403])
    async def read(self, request: web.Request) -> web.Response:
        return answer(await self._own_wallet(request))

    @described("Withdraw from a wallet", takes=Withdrawal, gives=Wallet, refuses=[403, 422])
    async def withdraw(self, request: web.Request) -> web.Response:
        wallet = await self._own_wallet(request)
        body = await body_of(request, Withdrawal)
        debited = await self._debit(wallet, body.amount)
        if debited is None:
            raise web.HTTPUnprocessableEntity(text="The balance is too low.")
        return answer(debited)

    async def _debit(self, wallet: Wallet, amount: int) -> Wallet | None:
        # Bug: another withdrawal may have read the same balance, and will pass this check too.
        if wallet.balance < amount:
            return None
        wallet.balance -= amount
        return await self.wallets.save(wallet)

    async def _own_wallet(self, request: web.Request) -> Wallet:
        wallet = await get_or_404(self.wallets, request)
        if wallet.owner != user_of(request):
            raise web.HTTPForbidden(text="This is not your wallet.")
        return wallet


class FixedWallets(Wallets):
    """The database checks and subtracts in one statement."""

    async def _debit(self, wallet: Wallet, amount: int) -> Wallet | None:
        return await self.wallets.update(
            wallet.id, "balance = balance - :amount", where="balance >= :amount", amount=amount
        )


TWINS = Wallets, FixedWallets
