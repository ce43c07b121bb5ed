name: name_already_taken
steps:
  - {user: carol, request: {method: POST, path: "/projects", body: {name: "site-{$unique}"}}, require: 201}
  - {id: again, user: carol, request: {method: POST, path: "/projects", body: {name: "site-{$unique}"}}}
assertions:
  - {step: again, expected: 409}
