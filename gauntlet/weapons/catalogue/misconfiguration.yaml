title: The service gives away nothing about itself
description: >-
  Look at how the service behaves at its edges, with odd input and with requests from browsers elsewhere.
blockers:
  - The response to a malformed body contains no stack trace, SQL statement or source file path
  - A private route never answers an untrusted Origin by both echoing it in Access-Control-Allow-Origin and allowing
    credentials
  - No response to a signed-in user that holds private data has a Cache-Control header with public in it
inspired_by: "OWASP API8:2023 Security Misconfiguration"
