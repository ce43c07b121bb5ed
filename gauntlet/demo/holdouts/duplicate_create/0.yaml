name: one_name_two_owners
rounds: 10
steps:
  - id: racers
    race:
      - {user: carol, request: {method: POST, path: "/projects", body: {name: "site-{$unique}"}}, copies: 2}
      - {user: dave, request: {method: POST, path: "/projects", body: {name: "site-{$unique}"}}, copies: 2}
  - {id: carol, user: carol, request: {method: GET, path: "/projects?name=site-{$unique}"}, require: 200}
  - {id: dave, user: dave, request: {method: GET, path: "/projects?name=site-{$unique}"}, require: 200}
assertions:
  - {kind: body, step: carol, expected: {length: 1}}
  - {kind: body, step: dave, expected: {length: 1}}
