title: No edit is silently lost
description: >-
  Look for endpoints that load a record, alter it and save it back, and make their work overlap.
blockers:
  - text: After simultaneous partial updates to different fields of one record, a read shows the value from every update
      that succeeded
    needs: [race]
  - text: After 10 simultaneous additions to one counter or list, it has grown by exactly the additions that succeeded
    needs: [race]
