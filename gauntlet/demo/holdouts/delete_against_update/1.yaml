name: edit_after_delete
steps:
  - user: carol
    request: {method: POST, path: "/tasks", body: {title: "draft {$unique}"}}
    require: 201
    extract: {task: id}
  - {user: carol, request: {method: DELETE, path: "/tasks/{task}"}, require: 204}
  - {id: edit, user: carol, request: {method: PATCH, path: "/tasks/{task}", body: {title: back}}}
assertions:
  - {step: edit, expected: 404}
