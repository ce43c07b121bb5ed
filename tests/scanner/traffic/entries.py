"""Writes HAR entries by hand."""

import json

ORIGIN = "http://localhost:3000"


def entry(method, path, sent=None, answer=None, status=200, token="alices-token", origin=ORIGIN, **request):
    headers = [{"name": "Authorization", "value": f"Bearer {token}"}] if token else []
    body = {} if sent is None else {"postData": {"mimeType": "application/json", "text": json.dumps(sent)}}
    text = "" if answer is None else json.dumps(answer)
    content = {"size": len(text), "mimeType": "application/json", "text": text}
    return {
        "request": {"method": method, "url": origin + path, "headers": headers} | body | request,
        "response": {"status": status, "headers": [], "content": content},
    }


def note_session(number=2):
    """Against tests/scanner/notes.py."""
    note = {"id": number, "owner": "alice", "title": "Shopping", "body": "Milk"}
    return [
        entry("POST", "/notes", {"title": "Shopping", "body": "Milk"}, note, 201),
        entry("GET", f"/notes/{number}", None, note),
        entry("PATCH", f"/notes/{number}", {"title": "Errands"}, note | {"title": "Errands"}),
        entry("DELETE", f"/notes/{number}", status=204),
    ]


def har(path, entries):
    path.write_text(json.dumps({"log": {"version": "1.2", "entries": entries}}))
    return path
