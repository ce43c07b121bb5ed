name: double_patch
weapon_id: lost_update
category: race
goal: Two simultaneous edits to different fields of a task must both be kept.
rounds: 20
steps:
  - user: alice
    request: {method: POST, path: /tasks, body: {title: "task {$unique}", notes: old notes}}
    require: 201
    extract: {task_id: id}
  - id: edits
    race:
      - {user: alice, request: {method: PATCH, path: "/tasks/{task_id}", body: {title: new title}}}
      - {user: alice, request: {method: PATCH, path: "/tasks/{task_id}", body: {notes: new notes}}}
  - {id: after, user: alice, request: {method: GET, path: "/tasks/{task_id}"}, require: 200}
assertions:
  - {name: both edits are accepted, kind: status_code, step: edits, expected: 200}
  - name: the task keeps both edits
    kind: body
    step: after
    expected: {contains: {title: new title, notes: new notes}}
