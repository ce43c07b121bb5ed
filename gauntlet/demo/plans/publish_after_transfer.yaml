name: publish_after_transfer
weapon_id: ownership_transfer
category: ownership
goal: Once Bob has taken over Alice's document, she must not change it, whenever she began her edit.
steps:
  - user: alice
    request: {method: POST, path: /documents, body: {text: "terms {$unique}", offered_to: bob}}
    require: 201
    extract: {document_id: id}
  - interleave:
      - steps:
          - {id: draft, user: alice, request: {method: POST, path: "/documents/{document_id}/drafts", body: {text: new}}}
          - {id: publish, user: alice, request: {method: POST, path: "/documents/{document_id}/publish"}}
      - {id: accept, user: bob, request: {method: POST, path: "/documents/{document_id}/accept"}, require: 200}
  - {id: after, user: bob, request: {method: GET, path: "/documents/{document_id}"}, require: 200}
assertions:
  # Alice may rightly publish first, so the text is compared with what Bob accepted.
  - {name: Bob keeps the text he accepted, kind: expression, expr: steps.after.body.text == steps.accept.body.text}
