title: A document obeys only its present owner
description: >-
  Test what a former owner can still do when a document changes hands in the middle of an edit.
blockers:
  - Publishing a draft made before a transfer is refused with 403 after it
  - In whatever order two users edit and transfer a document, its text field keeps the new owner's last edit
