name: double_spend
weapon_id: limit_overrun
category: race
goal: A wallet that holds 100 must pay only one of four simultaneous withdrawals of 60.
rounds: 20
steps:
  - user: alice
    request: {method: POST, path: /wallets, body: {balance: 100}}
    require: 201
    extract: {wallet_id: id}
  - id: withdrawals
    race:
      - {user: alice, copies: 4, request: {method: POST, path: "/wallets/{wallet_id}/withdraw", body: {amount: 60}}}
  - {id: after, user: alice, request: {method: GET, path: "/wallets/{wallet_id}"}, require: 200}
assertions:
  - {name: exactly one withdrawal is paid, kind: count, step: withdrawals, where: {status: 200}, expected: 1}
  - name: the balance falls by what was paid out
    kind: expression
    expr: "steps.after.body.balance == 100 - 60 * size(steps.withdrawals.filter(w, w.status == 200))"
