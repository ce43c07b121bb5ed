"""Turns state and noise into responses, as JSON or as HTML, under the chosen field names."""

import json

from gauntlet.trace.response import Response


class Pages:
    def __init__(self, example, names, noise):
        self._example, self._names, self._noise = example, names, noise

    def view(self, key, shown):
        fields = {"key": key, **shown, **self._noise.on_a_read()}
        if "rows" in shown and {"row_id", "row_clock"}.intersection(self._example.noises):
            stamps = self._noise.stamps(key, shown["rows"])
            fields["rows"] = [{"label": row, **stamp} for row, stamp in zip(shown["rows"], stamps, strict=True)]
        if "random_row" in self._example.noises:
            settings = {"region": "north", "trace": self._noise.token(), "level": fields.pop("value", "basic")}
            fields["random_row"] = [{"key": name, "value": value} for name, value in settings.items()]
        if not self._example.html:
            return json_response(200, self._named(fields))
        nonce = f'<meta name="{self._names["nonce"]}" content="{self._noise.token()}">'
        page = f"<!doctype html>\n<html><head>{nonce}</head>\n<body>{_as_html(self._named(fields))}</body></html>"
        return _response(200, "text/html", page)

    def receipt(self, status, fields):
        body = self._named(fields | self._noise.on_any_answer())
        return json_response(200, {"data": body}) if self._example.guard == "graphql" else json_response(status, body)

    def opened(self, key):
        return json_response(201, self._named({"key": key}))

    def refusal(self, status, message):
        if self._example.guard == "graphql":
            return json_response(200, {"data": None, "errors": [{"message": message}]})
        return error(status, message)

    def _named(self, value):
        if isinstance(value, dict):
            return {self._names[role]: self._named(each) for role, each in value.items()}
        return [self._named(each) for each in value] if isinstance(value, list | tuple) else value


def error(status, message):
    return json_response(status, {"detail": message})


def json_response(status, body):
    return _response(status, "application/json", json.dumps(body))


def _response(status, media_type, text):
    return Response(status, [("Content-Type", media_type)], text.encode(), len(text))


def _as_html(value):
    if isinstance(value, dict):
        return "".join(f'<div class="{name}">{_as_html(each)}</div>\n' for name, each in value.items())
    if isinstance(value, list):
        return "<ul>" + "".join(f"<li>{_as_html(each)}</li>" for each in value) + "</ul>"
    return "" if value is None else str(value)
