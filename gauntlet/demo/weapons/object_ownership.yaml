title: A task belongs to its owner
description: >-
  Test what a stranger can do with someone's task.
blockers:
  - A PUT by a non-owner whose share has ended is refused, and adds nothing to the history
  - A non-owner's GET, PATCH and DELETE of an unshared task are all refused
