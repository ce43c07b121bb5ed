title: Side doors are locked too
description: >-
  Services keep routes that nobody looks after. Explore this service beyond its current documentation.
blockers:
  - Under an older or unversioned prefix, a protected route returns no protected data to a caller without credentials
  - Debug and configuration routes return no secrets or environment variables to a caller without credentials
inspired_by: "OWASP API9:2023 Improper Inventory Management"
