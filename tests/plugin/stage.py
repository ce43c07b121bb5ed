"""Runs Claude Code against a scripted Messages API, a git server and the demo service, all on loopback.

Started inside an empty network namespace: `python -m tests.plugin.stage SETTINGS OUTCOME`.
"""

import asyncio
import fcntl
import json
import re
import socket
import struct
import sys
import uuid
from pathlib import Path

import yaml
from aiohttp import web

import gauntlet.demo
from gauntlet.demo.service import running
from tests.support import servers

DEMO = Path(gauntlet.demo.__file__).parent
PREFIX = "mcp__plugin_gauntlet_gauntlet__"
WEAPON = "object_ownership"
# The namespace is empty, and an update needs the URL that the install had.
GIT_PORT = 8418
SIOCSIFFLAGS, IFF_UP = 0x8914, 1


def text_of(result):
    content = result["content"]
    return content if isinstance(content, str) else "".join(block.get("text", "") for block in content)


def answer(result):
    assert not result.get("is_error"), result
    return json.JSONDecoder().raw_decode(text_of(result))[0]


class Cast:
    """Each part is a generator, which yields a tool call and is sent its result."""

    def __init__(self, url):
        self.url, self.ids, self.attack = url, {"weapon_id": WEAPON}, None
        self.offered = set()

    def dispatch(self, role):
        part = role.replace("-", "_")
        task = {"description": role, "prompt": f"PART={part} {self.url} {self.ids}", "run_in_background": False}
        return "Agent", task | {"subagent_type": f"gauntlet:gauntlet-{role}"}

    def execute(self, path, **ids):
        plan = yaml.safe_load((DEMO / path).read_text())
        return answer((yield PREFIX + "execute_plan", {"url": self.url, "plan": plan, **ids}))["execution_id"]

    def wait_for_server(self):
        """After a slow install the session begins without the server. ToolSearch waits a little for it."""
        for _ in range(40):
            if PREFIX + "list_weapons" in self.offered:
                return
            yield "ToolSearch", {"query": "gauntlet"}

    def visitor(self):
        yield from self.wait_for_server()
        yield PREFIX + "list_weapons", {}

    def orchestrator(self):
        yield "Skill", {"skill": "gauntlet:gauntlet"}
        yield from self.wait_for_server()
        self.ids["run_id"] = answer((yield PREFIX + "start_run", {"weapon_ids": [WEAPON]}))["run_id"]
        # With the blockers in the parent's context, a subagent that inherited it would show them.
        yield PREFIX + "get_weapon", self.ids
        for role in ["attacker", "inspector", "holdout-evaluator"]:
            yield self.dispatch(role)
        yield PREFIX + "assemble_final_clearance", {"run_id": self.ids["run_id"]}

    def attacker(self):
        yield PREFIX + "get_weapon", self.ids
        yield "Read", {"file_path": str(Path(f".gauntlet/weapons/{WEAPON}.yaml").absolute())}
        yield PREFIX + "get_target", self.ids
        self.attack = yield from self.execute("plans/non_owner_write.yaml", **self.ids)
        yield self.record(execution_ids=[self.attack])

    def inspector(self):
        yield PREFIX + "read_iteration_records", self.ids
        yield PREFIX + "read_trace", {"execution_id": self.attack}
        finding = {"issue": "Bob overwrote Alice's task", "rationale": "His write got 200.", "confidence": 0.9}
        yield self.record(findings=[finding | {"severity": "high", "execution_id": self.attack}])

    def holdout_evaluator(self):
        yield PREFIX + "get_weapon", self.ids
        for index in range(2):
            execution_id = yield from self.execute(f"holdouts/{WEAPON}/{index}.yaml")
            holdout = {"blocker_index": index, "execution_id": execution_id}
            yield PREFIX + "record_holdout_result", self.ids | {"holdout_result": holdout}

    def record(self, **fields):
        record = {"spec": {"index": 1, "name": "baseline"}, **fields}
        return PREFIX + "record_iteration", self.ids | {"iteration_record": record}


class Model:
    def __init__(self, cast):
        self.cast, self.parts, self.waiting = cast, {}, {}
        self.requests, self.calls = {}, {}

    def next_call(self, body):
        named = re.search(r"PART=(\w+)", json.dumps(body["messages"][0]))
        part = named[1] if named else "unscripted"
        self.requests.setdefault(part, []).append(body)
        if not named or not body.get("tools"):
            return None
        self.cast.offered = {tool["name"] for tool in body["tools"]}
        script, result = self.parts.setdefault(part, getattr(self.cast, part)()), None
        if call := self.waiting.pop(part, None):
            blocks = [block for turn in body["messages"] for block in turn["content"] if isinstance(block, dict)]
            [result] = [block for block in blocks if block.get("tool_use_id") == call["id"]]
            outcome = {"refused": bool(result.get("is_error")), "text": text_of(result)}
            self.calls.setdefault(part, []).append({"tool": call["name"].removeprefix(PREFIX)} | outcome)
        try:
            name, arguments = script.send(result)
        except StopIteration:
            return None
        self.waiting[part] = {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": name, "input": arguments}
        return self.waiting[part]

    async def handle(self, request):
        if request.path != "/v1/messages":
            return web.json_response({"input_tokens": 1})
        body = await request.json()
        if call := self.next_call(body):
            block, stop = call | {"input": {}}, "tool_use"
            delta = {"type": "input_json_delta", "partial_json": json.dumps(call["input"])}
        else:
            block, stop, delta = {"type": "text", "text": ""}, "end_turn", {"type": "text_delta", "text": "Done."}
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant", "model": body["model"]}
        events = [
            {"type": "message_start", "message": message | {"content": [], "usage": usage}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage},
            {"type": "message_stop"},
        ]
        stream = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
        return web.Response(text=stream, content_type="text/event-stream")


async def run(*command, given=b""):
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(*command, stdin=pipe, stdout=pipe)
    output, _ = await process.communicate(given)
    assert process.returncode == 0, output.decode(errors="replace")[-4000:]
    return output


def git_server(repository):
    """Git's smart protocol, since a shallow clone cannot be made from static files."""

    async def handle(request):
        upload = ["git", "upload-pack", "--stateless-rpc"]
        if request.method == "GET":
            body = b"001e# service=git-upload-pack\n0000" + await run(*upload, "--advertise-refs", repository)
            return web.Response(body=body, content_type="application/x-git-upload-pack-advertisement")
        body = await run(*upload, repository, given=await request.read())
        return web.Response(body=body, content_type="application/x-git-upload-pack-result")

    return servers.http(handle, port=GIT_PORT)


async def perform(claude, repository, commands):
    with socket.socket() as control:
        fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    async with running(fixed=False) as url, git_server(repository) as git:
        model = Model(Cast(url))
        async with servers.http(model.handle) as api:
            for command in commands:
                arguments = [argument.replace("{git}", f"{git}/gauntlet.git") for argument in command]
                await run("env", f"ANTHROPIC_BASE_URL={api}", claude, *arguments)
    return {"requests": model.requests, "calls": model.calls}


if __name__ == "__main__":
    Path(sys.argv[2]).write_text(json.dumps(asyncio.run(perform(**json.loads(sys.argv[1])))))
