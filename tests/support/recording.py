"""Records traffic with the real command, and looks for what must not leave the recording."""

import contextlib
import json
import re
import subprocess
import sys


@contextlib.contextmanager
def recording(url, out):
    """Yields the address that stands for `url`."""
    command = [sys.executable, "-m", "gauntlet", "record", "--url", str(url), "--out", str(out)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().split()[-1]
        finally:
            process.terminate()
            process.communicate()


def credentials_in(har):
    """Every token and cookie that was sent or given out."""
    found = set()
    for entry in json.loads(har.read_text())["log"]["entries"]:
        for header in (*entry["request"]["headers"], *entry["response"]["headers"]):
            if header["name"].lower() in ("authorization", "cookie", "set-cookie"):
                found.update(re.findall(r"[\w.+/-]{20,}", header["value"]))
        found.update(re.findall(r'token": ?"([^"]+)', entry["response"]["content"].get("text", "")))
    return found


def files_with(secrets, folder):
    contents = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    assert secrets
    assert contents
    return [str(path) for path, content in contents.items() if any(each.encode() in content for each in secrets)]
