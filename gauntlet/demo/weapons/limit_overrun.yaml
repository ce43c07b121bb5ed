title: A wallet pays no more than it holds
description: >-
  Look for a way to get more out of a wallet than went in.
blockers:
  - Of 8 simultaneous withdrawals of 30 from 100, exactly three succeed
  - After simultaneous withdrawals that are all affordable, the balance has fallen by their total
