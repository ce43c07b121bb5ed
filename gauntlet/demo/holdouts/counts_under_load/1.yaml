name: steady_arrivals
steps:
  - {user: carol, request: {method: POST, path: "/pages", body: {title: "news {$unique}"}}, require: 201, extract: {page: id}}
  - id: load
    stress:
      rate: 200
      iterations: 100
      steps:
        - {user: dave, request: {method: POST, path: "/pages/{page}/views"}}
assertions:
  - {step: load, expected: 204}
