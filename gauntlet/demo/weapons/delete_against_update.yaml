title: Deleting a task is final
description: >-
  Let the removal of a task meet other work on it.
blockers:
  - A task that is deleted in a race with a PUT does not appear in its owner's list afterwards
  - An edit after a finished DELETE returns 404
