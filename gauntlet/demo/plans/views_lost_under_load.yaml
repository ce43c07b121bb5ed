name: views_lost_under_load
weapon_id: counts_under_load
category: stress
goal: A page that is viewed without a pause must count every view that it accepted.
steps:
  - user: alice
    request: {method: POST, path: /pages, body: {title: "page {$unique}"}}
    require: 201
    extract: {page_id: id}
  - id: views
    stress:
      workers: 20
      iterations: 1500
      steps:
        - {user: bob, request: {method: POST, path: "/pages/{page_id}/views"}}
  - {id: after, user: alice, request: {method: GET, path: "/pages/{page_id}"}, require: 200}
assertions:
  - {name: every view is accepted, kind: status_code, step: views, expected: 204}
  - name: every accepted view is counted
    kind: expression
    expr: "steps.after.body.views == size(steps.views.filter(v, v.status == 204))"
