title: Only valid credentials count
description: >-
  Test how the protected routes and the login decide who is calling.
blockers:
  - A request to a protected route without credentials returns no protected data and changes nothing
  - A request with an invented or truncated credential returns no protected data
  - A login with a wrong or empty password returns nothing that opens a protected route
inspired_by: "OWASP API2:2023 Broken Authentication"
