title: One request has a bounded cost
description: >-
  Find parameters that decide how much work a request causes, and push them moderately past what is sensible.
blockers:
  - A request for a page size above the documented maximum is refused, or returns no more items than that maximum
  - A field or batch just over its documented size limit is refused or cut to the limit, without status 500
inspired_by: "OWASP API4:2023 Unrestricted Resource Consumption"
