title: Nothing is usable half-built
description: >-
  Creating an account or a resource can take several internal steps. See what can be done with it in the meantime.
blockers:
  - text: A read that races with a create finds nothing, a record marked as pending, or one with all its required fields
    needs: [race]
  - text: A request with an empty or missing secret that races with the creation of what the secret guards never gains
      access
    needs: [race]
