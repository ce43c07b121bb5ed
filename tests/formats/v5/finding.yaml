name: POST /wallets/{id}/withdraw (duplicate)
goal: The same POST /wallets/{id}/withdraw is sent twice at once.
rounds: 10
steps:
- user: alice
  request:
    method: POST
    path: /wallets
    body:
      balance: 100
  extract:
    wallet_id: id
  require: 2xx
- race:
  - user: alice
    request:
      method: POST
      path: /wallets/{wallet_id}/withdraw
      body:
        amount: 1
    copies: 2
- id: after
  user: alice
  request:
    method: GET
    path: /wallets/{wallet_id}
assertions:
- kind: serializable
# Written by gauntlet scan (01415cc3). A later scan may replace it, unless it is edited.
