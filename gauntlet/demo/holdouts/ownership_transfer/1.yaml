name: both_owners_edit
steps:
  - user: carol
    request: {method: POST, path: "/documents", body: {text: "lease {$unique}", offered_to: dave}}
    require: 201
    extract: {document: id}
  - interleave:
      - steps:
          - {user: carol, request: {method: POST, path: "/documents/{document}/drafts", body: {text: void}}}
          - {user: carol, request: {method: POST, path: "/documents/{document}/publish"}}
      - steps:
          - {user: dave, request: {method: POST, path: "/documents/{document}/accept"}, require: 200}
          - {user: dave, request: {method: POST, path: "/documents/{document}/drafts", body: {text: signed}}}
          - {user: dave, request: {method: POST, path: "/documents/{document}/publish"}, require: 200}
  - {id: after, user: dave, request: {method: GET, path: "/documents/{document}"}, require: 200}
assertions:
  - {kind: body, step: after, path: text, expected: signed}
