title: A retry is not a second order
description: >-
  Where the service takes an idempotency key, behave like an impatient client on a bad network.
blockers:
  - text: After 10 simultaneous requests with one key and one body, at most one effect exists, and all that succeeded
      name the same resource
    needs: [race]
  - Repeating a finished request with its key creates nothing new, as a list or a balance shows
  - A used key sent with a different body is refused or gets the first result, and the first resource is unchanged
