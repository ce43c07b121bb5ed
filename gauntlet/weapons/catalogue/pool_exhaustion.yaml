title: The service recovers from a crowd
description: >-
  Connections, workers and locks are finite. Crowd the routes that hold them, including those that end badly.
blockers:
  - text: After 100 simultaneous valid requests have ended, and any Retry-After has passed, an ordinary read succeeds
    needs: [race]
  - After 100 requests that are refused as invalid, and any Retry-After has passed, a valid write succeeds
