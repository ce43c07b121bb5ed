name: stale_draft
steps:
  - user: carol
    request: {method: POST, path: "/documents", body: {text: "lease {$unique}", offered_to: dave}}
    require: 201
    extract: {document: id}
  - {user: carol, request: {method: POST, path: "/documents/{document}/drafts", body: {text: void}}, require: 201}
  - {user: dave, request: {method: POST, path: "/documents/{document}/accept"}, require: 200}
  - {id: publish, user: carol, request: {method: POST, path: "/documents/{document}/publish"}}
assertions:
  - {step: publish, expected: [403, 404]}
