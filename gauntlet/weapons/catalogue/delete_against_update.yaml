title: Deletion is final
description: >-
  Find records that can be both edited and removed, and let those operations meet. Leave out endpoints that are meant
  to upsert.
blockers:
  - text: When a DELETE succeeds in a race with an edit that is not an upsert, a later read finds the record gone or
      marked deleted
    needs: [race]
  - text: After a successful DELETE that raced with such an edit, the list of live records does not contain the record
    needs: [race]
