title: Clients set only what is theirs to set
description: >-
  Some properties are the server's to decide. See how much of a request body the service takes on trust.
blockers:
  - A create by an ordinary user that supplies a server-controlled field, such as a role, is refused or stored without
    that value
  - After an ordinary user's update that supplies a server-controlled field, a read does not show the supplied value
inspired_by: "OWASP API3:2023 Broken Object Property Level Authorization"
