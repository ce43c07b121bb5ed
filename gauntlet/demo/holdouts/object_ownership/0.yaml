name: former_guest_overwrites
steps:
  - user: carol
    request: {method: POST, path: "/tasks", body: {title: "draft {$unique}"}}
    require: 201
    extract: {task: id}
  - {user: carol, request: {method: POST, path: "/tasks/{task}/shares", body: {user: dave}}, require: 200}
  - {user: carol, request: {method: DELETE, path: "/tasks/{task}/shares/dave"}, require: 204}
  - {id: put, user: dave, request: {method: PUT, path: "/tasks/{task}", body: {title: mine}}}
  - {id: after, user: carol, request: {method: GET, path: "/tasks/{task}/history"}, require: 200}
assertions:
  - {step: put, expected: [403, 404]}
  - {kind: body, step: after, expected: {length: 0}}
