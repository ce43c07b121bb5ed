title: A revoked share stays revoked
description: >-
  Try to hold on to a task after its owner has withdrawn the share.
blockers:
  - After a revocation races with the guest's PUT, the guest cannot read the task
  - After a revocation races with the owner's own edit, the guest is not listed on the task
