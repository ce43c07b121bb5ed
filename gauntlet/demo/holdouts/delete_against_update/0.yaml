name: delete_during_put
rounds: 10
steps:
  - user: carol
    request: {method: POST, path: "/tasks", body: {title: "draft {$unique}"}}
    require: 201
    extract: {task: id}
  - id: racers
    race:
      - {user: carol, request: {method: PUT, path: "/tasks/{task}", body: {title: "final {$unique}"}}}
      - {user: carol, request: {method: DELETE, path: "/tasks/{task}"}, require: 204}
  - {id: after, user: carol, request: {method: GET, path: "/tasks"}, require: 200}
assertions:
  - {kind: body, step: after, expected: {not: {contains: "{$unique}"}}}
