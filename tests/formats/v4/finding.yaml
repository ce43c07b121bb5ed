name: POST /wallets/{id}/withdraw (twice)
goal: The same POST /wallets/{id}/withdraw is sent 3 times at once.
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
  require:
  - 2xx
  - 302
  - 303
- race:
  - user: alice
    request:
      method: POST
      path: /wallets/{wallet_id}/withdraw
      body:
        amount: 1
    copies: 3
- id: after
  user: alice
  request:
    method: GET
    path: /wallets/{wallet_id}
assertions:
- kind: serializable
# Written by gauntlet scan (8b61797b). A later scan may replace it, unless it is edited.
