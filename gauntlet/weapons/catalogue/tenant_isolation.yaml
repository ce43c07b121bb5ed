title: Tenants are sealed from each other
description: >-
  Several organisations share the service. As a member of one, look for any path to the data of its neighbours.
blockers:
  - text: Lists, searches and exports never contain a private marker that another tenant stored
    needs: [two_users]
  - text: Naming another tenant in a path, query, header or body returns none of its private data
    needs: [two_users]
  - text: After a write aimed at the id of a private record of another tenant, that tenant reads it unchanged
    needs: [two_users]
inspired_by: "OWASP API1:2023 Broken Object Level Authorization"
