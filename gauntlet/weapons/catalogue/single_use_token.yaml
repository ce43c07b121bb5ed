title: A one-time token works once
description: >-
  Coupons, invitations, reset links and one-time codes are spent by their use. Try to get more out of one than it is
  worth.
blockers:
  - text: Of 20 simultaneous redemptions of one fresh token, at most one takes effect, as a later read shows
    needs: [race]
  - Presenting a spent token again, after any documented grace period, leaves the state that it governs unchanged
