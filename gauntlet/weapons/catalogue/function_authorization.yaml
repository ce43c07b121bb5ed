title: Privileged operations need the privilege
description: >-
  Some operations are meant for administrators. Approach them from an ordinary account.
blockers:
  - An ordinary user's request to a privileged read route returns none of its data
  - text: After an ordinary user calls a privileged write route, with any method, an administrator reads the state
      unchanged
    needs: [two_users]
inspired_by: "OWASP API5:2023 Broken Function Level Authorization"
