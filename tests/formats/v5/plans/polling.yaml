name: refunds_are_serializable
steps:
  - {user: alice, request: {method: POST, path: /orders, body: {total: 100}}, require: 201, extract: {order: id}}
  - race:
      - copies: 2
        steps:
          - user: alice
            request: {method: POST, path: "/orders/{order}/refunds", body: {amount: 30}}
            extract: {job: job}
          - user: alice
            when: has(vars.job)
            request: {method: GET, path: "/jobs/{job}"}
            until: {path: state, expected: [done, failed]}
  - {id: after, user: alice, request: {method: GET, path: "/orders/{order}"}, require: 200}
assertions:
  - {kind: serializable}
