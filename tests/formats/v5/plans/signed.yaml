name: a_payment_counts_once
steps:
  - {user: alice, request: {method: POST, path: /orders, body: {total: 100}}, require: 201, extract: {order: id}}
  - let:
      time: {expr: now()}
      event: '{"id": "{$unique}", "order": {order}, "amount": 100}'
      signature: {expr: "hmac_sha256(vars.webhook_secret, string(vars.time) + '.' + vars.event)"}
  - race:
      - user: anonymous
        copies: 3
        request:
          method: POST
          path: /webhooks/payment
          headers: {Content-Type: application/json, X-Signature: "t={time},v1={signature}"}
          text: "{event}"
  - {id: after, user: alice, request: {method: GET, path: "/orders/{order}"}, require: 200}
assertions:
  - {kind: body, step: after, path: paid, expected: 100}
