title: A limit cannot be overrun
description: >-
  Balances, stock, seats and quotas are checked and then used. Try to get between the check and the use.
blockers:
  - text: Of 20 simultaneous requests that each need more than half of what is left of an allowance, at most one
      succeeds
    needs: [race]
  - text: After 20 simultaneous small uses of an allowance, what remains equals the start less the uses that succeeded
    needs: [race]
