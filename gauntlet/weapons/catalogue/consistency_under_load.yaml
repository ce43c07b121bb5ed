title: Load does not corrupt data
description: >-
  Keep many clients busy with ordinary work, and check the books when they are done.
blockers:
  - text: After 50 simultaneous creates of different records, every one that succeeded can be read, under an id of its
      own
    needs: [race]
  - text: When different users read their own records concurrently, no response contains another user's private data
    needs: [race, two_users]
