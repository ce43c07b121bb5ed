name: affordable_withdrawals
rounds: 10
steps:
  - {user: carol, request: {method: POST, path: "/wallets", body: {balance: 100}}, require: 201, extract: {wallet: id}}
  - id: racers
    race:
      - {user: carol, request: {method: POST, path: "/wallets/{wallet}/withdraw", body: {amount: 5}}, require: 200}
      - {user: carol, request: {method: POST, path: "/wallets/{wallet}/withdraw", body: {amount: 10}}, require: 200}
      - {user: carol, request: {method: POST, path: "/wallets/{wallet}/withdraw", body: {amount: 20}}, require: 200}
  - {id: after, user: carol, request: {method: GET, path: "/wallets/{wallet}"}, require: 200}
assertions:
  - {kind: body, step: after, path: balance, expected: 65}
