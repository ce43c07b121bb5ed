title: Rules across records hold
description: >-
  Some rules span several records, such as a last administrator or bookings that may not overlap. Attack the rule from
  more than one side.
blockers:
  - text: Of two simultaneous changes to different records, each allowed alone but forbidden together, at most one
      succeeds
    needs: [race]
  - text: After 10 simultaneous changes to different records under one shared rule, a read of them all shows the rule
      still true
    needs: [race]
