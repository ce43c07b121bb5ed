name: owner_and_guest_edit
rounds: 10
steps:
  - user: carol
    request: {method: POST, path: "/tasks", body: {title: "draft {$unique}"}}
    require: 201
    extract: {task: id}
  - {user: carol, request: {method: POST, path: "/tasks/{task}/shares", body: {user: dave}}, require: 200}
  - id: racers
    race:
      - {user: carol, request: {method: PATCH, path: "/tasks/{task}", body: {title: final}}, require: 200}
      - {user: dave, request: {method: PATCH, path: "/tasks/{task}", body: {notes: checked}}, require: 200}
  - {id: after, user: carol, request: {method: GET, path: "/tasks/{task}"}, require: 200}
assertions:
  - {kind: body, step: after, expected: {contains: {title: final, notes: checked}}}
