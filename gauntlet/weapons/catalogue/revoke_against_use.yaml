title: Revoked access stays revoked
description: >-
  Shares, roles, keys and sessions can be withdrawn. Try to hold on to one by being busy at the wrong moment.
blockers:
  - text: When a revocation succeeds in a race with the holder's own write, a later read does not show the grant as
      active
    needs: [race]
  - text: Once such a race is over, and any documented expiry has passed, a new request that needs the grant is refused
    needs: [race]
