name: revoke_during_guest_put
rounds: 10
steps:
  - user: carol
    request: {method: POST, path: "/tasks", body: {title: "draft {$unique}"}}
    require: 201
    extract: {task: id}
  - {user: carol, request: {method: POST, path: "/tasks/{task}/shares", body: {user: dave}}, require: 200}
  - id: racers
    race:
      - {user: dave, request: {method: PUT, path: "/tasks/{task}", body: {title: mine}}}
      - {user: carol, request: {method: DELETE, path: "/tasks/{task}/shares/dave"}, require: 204}
  - {id: read, user: dave, request: {method: GET, path: "/tasks/{task}"}}
assertions:
  - {step: read, expected: [403, 404]}
