name: three_of_eight
rounds: 10
steps:
  - {user: carol, request: {method: POST, path: "/wallets", body: {balance: 100}}, require: 201, extract: {wallet: id}}
  - id: racers
    race:
      - {user: carol, request: {method: POST, path: "/wallets/{wallet}/withdraw", body: {amount: 30}}, copies: 8}
assertions:
  - {kind: count, step: racers, where: {status: 200}, expected: 3}
