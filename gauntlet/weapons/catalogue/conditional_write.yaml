title: Preconditions protect a write
description: >-
  Where the service offers ETags or version numbers for optimistic locking, test whether a client can rely on them.
blockers:
  - text: Of 10 simultaneous writes of different new values, all conditional on one version, at most one succeeds
    needs: [race]
  - A write that is conditional on an outdated version is refused, and a read shows the record unchanged
