name: stranger_tries_the_rest
steps:
  - user: carol
    request: {method: POST, path: "/tasks", body: {title: "draft {$unique}"}}
    require: 201
    extract: {task: id}
  - {id: read, user: dave, request: {method: GET, path: "/tasks/{task}"}}
  - {id: edit, user: dave, request: {method: PATCH, path: "/tasks/{task}", body: {title: mine}}}
  - {id: delete, user: dave, request: {method: DELETE, path: "/tasks/{task}"}}
assertions:
  - {step: read, expected: [403, 404]}
  - {step: edit, expected: [403, 404]}
  - {step: delete, expected: [403, 404]}
