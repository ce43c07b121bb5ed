name: POST /seats/{id}/cancel (two users)
goal: Two users send POST /seats/{id}/cancel at once.
rounds: 10
setup:
- let:
    email: gauntlet{$unique_lower}aaa@example.com
    sent_password: Pw-1{$unique_upper}{$unique_lower}0
- user: alice
  request:
    method: POST
    path: /signup
    body:
      email: '{email}'
      password: '{sent_password}'
  extract:
    thing_token: token
  require: 2xx
- let:
    email_x54: gauntlet{$unique_lower}gmk@example.com
    sent_password_x54: Pw-1{$unique_upper}{$unique_lower}0
- user: alice-53
  request:
    method: POST
    path: /signup
    body:
      email: '{email_x54}'
      password: '{sent_password_x54}'
  extract:
    thing_token_x54: token
  require: 2xx
steps:
- user: alice
  request:
    method: POST
    path: /classes
    headers:
      Authorization: Bearer {thing_token}
    body:
      title: gauntlet{$unique_lower}aab
  extract:
    class_id: id
  require: 2xx
- user: alice
  request:
    method: POST
    path: /classes/{class_id}/seats
    headers:
      Authorization: Bearer {thing_token}
  extract:
    seat_id: id
  require: 2xx
- race:
  - user: alice
    request:
      method: POST
      path: /seats/{seat_id}/cancel
      headers:
        Authorization: Bearer {thing_token}
  - user: alice-53
    request:
      method: POST
      path: /seats/{seat_id}/cancel
      headers:
        Authorization: Bearer {thing_token_x54}
    stranger: true
- id: after
  user: alice
  request:
    method: GET
    path: /seats/{seat_id}
    headers:
      Authorization: Bearer {thing_token}
assertions:
- kind: serializable
# Written by gauntlet scan (28e38732). A later scan may replace it, unless it is edited.
