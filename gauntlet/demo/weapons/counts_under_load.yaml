title: A busy page loses no views
description: >-
  Keep a page busy for a while, and see whether its counter can be trusted.
blockers:
  - After two users view one page under sustained load, its views field equals the number of 204 answers
  - text: When views arrive on a schedule, without waiting for earlier answers, every view gets 204
    needs: [load]
