title: A rate limit holds in a burst
description: >-
  Where the service documents throttling, test whether it can be outrun or sidestepped.
blockers:
  - text: Of a simultaneous burst of twice the documented allowance, no more succeed than that allowance plus its
      documented burst and refill
    needs: [race]
  - A throttled account is still refused within its window when it varies the letter case or the query of the same
    route
inspired_by: "OWASP API4:2023 Unrestricted Resource Consumption"
