"""Steps for the plans of these tests."""


def step(path, method="GET", user="alice", request=None, **keys):
    return {"user": user, "request": {"method": method, "path": path} | (request or {})} | keys


def post(path, **request):
    return step(path, "POST", request=request)
