name: non_owner_write
weapon_id: object_ownership
category: ownership
goal: Bob must not be able to overwrite a task that Alice never shared with him.
steps:
  - user: alice
    request: {method: POST, path: /tasks, body: {title: "task {$unique}", notes: old notes}}
    require: 201
    extract: {task_id: id}
  - id: overwrite
    user: bob
    request: {method: PUT, path: "/tasks/{task_id}", body: {title: taken, notes: from bob}}
  - {id: after, user: alice, request: {method: GET, path: "/tasks/{task_id}"}, require: 200}
assertions:
  - {name: Bob's write is refused, kind: status_code, step: overwrite, expected: [403, 404]}
  - name: Alice's task is unchanged
    kind: body
    step: after
    expected: {contains: {title: "task {$unique}", notes: old notes}}
