name: two_steady_readers
steps:
  - {user: carol, request: {method: POST, path: "/pages", body: {title: "news {$unique}"}}, require: 201, extract: {page: id}}
  - id: load
    stress:
      workers: 16
      iterations: 600
      steps:
        - {user: carol, request: {method: POST, path: "/pages/{page}/views"}}
        - {user: dave, request: {method: POST, path: "/pages/{page}/views"}}
  - {id: after, user: carol, request: {method: GET, path: "/pages/{page}"}, require: 200}
assertions:
  - {kind: expression, expr: "steps.after.body.views == size(steps.load.filter(v, v.status == 204))"}
