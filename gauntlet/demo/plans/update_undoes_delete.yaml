name: update_undoes_delete
weapon_id: delete_against_update
category: race
goal: A task that is deleted while it is being edited must stay deleted.
rounds: 20
steps:
  - user: alice
    request: {method: POST, path: /tasks, body: {title: "task {$unique}", notes: old notes}}
    require: 201
    extract: {task_id: id}
  - race:
      - {id: edit, user: alice, request: {method: PATCH, path: "/tasks/{task_id}", body: {notes: new notes}}}
      - {id: delete, user: alice, request: {method: DELETE, path: "/tasks/{task_id}"}, require: 204}
  - {id: after, user: alice, request: {method: GET, path: "/tasks/{task_id}"}}
assertions:
  - {name: the edit comes first or finds nothing, kind: status_code, step: edit, expected: [200, 404]}
  - {name: the deleted task stays deleted, kind: status_code, step: after, expected: 404}
