name: duplicate_create
weapon_id: duplicate_create
category: race
goal: Four simultaneous requests for the same project name must create only one project.
rounds: 20
steps:
  - id: creates
    race:
      - {user: alice, copies: 4, request: {method: POST, path: /projects, body: {name: "project-{$unique}"}}}
  - id: after
    user: alice
    request: {method: GET, path: /projects, query: {name: "project-{$unique}"}}
    require: 200
assertions:
  - {name: exactly one create succeeds, kind: count, step: creates, where: {status: 201}, expected: 1}
  - {name: any refusal is a clean conflict, kind: status_code, step: creates, expected: [201, 409]}
  - {name: only one project has the name, kind: body, step: after, expected: {length: 1}}
