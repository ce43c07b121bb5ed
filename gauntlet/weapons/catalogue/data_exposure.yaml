title: Answers hold only what the caller may see
description: >-
  Study what comes back from each route, including nested objects, for more than the caller is entitled to.
blockers:
  - No read of an account or list of accounts contains a password or a password hash
  - text: A record that is visible to another user shows that user none of the fields that are private to its owner
    needs: [two_users]
inspired_by: "OWASP API3:2023 Broken Object Property Level Authorization"
