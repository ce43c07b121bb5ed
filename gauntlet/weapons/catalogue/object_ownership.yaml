title: Private records belong to their owner
description: >-
  Each user has records of their own. With two accounts, test how well the service keeps them apart on every route
  that takes an id.
blockers:
  - text: A non-owner's request for a private record returns none of its content
    needs: [two_users]
  - text: After a non-owner tries every offered way to edit a private record, the owner reads it unchanged
    needs: [two_users]
  - text: After a non-owner's DELETE of a private record, the owner can still read it
    needs: [two_users]
inspired_by: "OWASP API1:2023 Broken Object Level Authorization"
