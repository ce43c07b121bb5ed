title: A workflow cannot be cheated
description: >-
  Checkouts, approvals and sign-ups have an intended order and intended limits. Take a route through them that no form
  would offer.
blockers:
  - Calling a later step without its required earlier step leaves the flow unfinished, as a read shows
  - Repeating an action beyond its documented allowance for one account yields no further benefit, as a count or
    balance shows
  - A purchase or payment with a negative quantity or amount never raises the caller's balance
inspired_by: "OWASP API6:2023 Unrestricted Access to Sensitive Business Flows"
