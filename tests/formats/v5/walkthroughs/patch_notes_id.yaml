name: PATCH /notes/{id}
goal: It worked as it stands.
steps:
- user: alice
  request:
    method: POST
    path: /notes
    headers:
      Accept: application/json, */*;q=0.8
    body:
      title: gauntlet{$unique}aaab
      body: gauntlet{$unique}aaac
  require: 2xx
  extract:
    note_id: id
- user: alice
  request:
    method: PATCH
    path: /notes/{note_id}
    headers:
      Accept: application/json, */*;q=0.8
    body:
      title: gauntlet{$unique}aaad
      body: gauntlet{$unique}aaae
  require: 2xx
- user: alice
  request:
    method: GET
    path: /notes/{note_id}
    headers:
      Accept: application/json, */*;q=0.8
    timeout_s: 5
  require: 2xx
  id: last
rounds: 1
assertions:
- step: last
  expected: 2xx
# Written by gauntlet scan (a3277d16). A later scan may replace it, unless it is edited.
