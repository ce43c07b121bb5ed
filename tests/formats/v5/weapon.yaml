title: A coupon is redeemed once
description: Coupons are single-use, however requests are timed.
blockers:
  - Of 20 simultaneous redemptions of one coupon, exactly one succeeds
  - text: However many redemptions are sent together, the balance rises by the coupon's value once
    needs: [race]
  - A later redemption is refused: it gets a 4xx
