name: write_undoes_revoke
weapon_id: revoke_against_use
category: race
goal: Bob must lose access to a task when Alice revokes his share, even if he is editing it at that moment.
rounds: 20
steps:
  - user: alice
    request: {method: POST, path: /tasks, body: {title: "task {$unique}", notes: old notes}}
    require: 201
    extract: {task_id: id}
  - user: alice
    request: {method: POST, path: "/tasks/{task_id}/shares", body: {user: bob}}
    require: 200
  # Bob's edit may rightly come first, so only what remains afterwards can prove the bug.
  - race:
      - {id: edit, user: bob, request: {method: PATCH, path: "/tasks/{task_id}", body: {notes: from bob}}}
      - {id: revoke, user: alice, request: {method: DELETE, path: "/tasks/{task_id}/shares/bob"}, require: 204}
  - {id: after, user: alice, request: {method: GET, path: "/tasks/{task_id}"}, require: 200}
  - {id: later_edit, user: bob, request: {method: PATCH, path: "/tasks/{task_id}", body: {notes: still here}}}
assertions:
  - {name: the racing edit comes first or is refused, kind: status_code, step: edit, expected: [200, 403]}
  - {name: the revoked share stays revoked, kind: body, step: after, path: shared_with, expected: {length: 0}}
  - {name: Bob can no longer edit the task, kind: status_code, step: later_edit, expected: 403}
