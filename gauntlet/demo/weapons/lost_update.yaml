title: No edit to a task is lost
description: >-
  Tasks are edited with PATCH, sometimes by several clients.
blockers:
  - After simultaneous edits to different fields by the owner and a guest, a read shows both
  - A share that succeeds in a race with an edit is still listed afterwards
