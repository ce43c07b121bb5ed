title: Project names are unique to their owner
description: >-
  Test how the service keeps a user's project names apart.
blockers:
  - When two users each create one name twice at once, each of them ends up with exactly one project
  - Creating a name that its owner already has is refused with 409
