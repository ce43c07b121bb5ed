title: A busy page loses no views
description: >-
  Keep a page busy for a while, and see whether its counter can be trusted.
blockers:
  - After two users view one page under sustained load, its views field equals the number of 204 answers
  - At a steady 200 views a second, every view gets 204 and the median latency is under 500 ms
