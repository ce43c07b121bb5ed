"""Runs the manual's example agents with a scripted model. Importing a framework takes seconds, so each run is a fork.

warm.py SOCKET FRAMEWORK serves, and warm.py SOCKET FRAMEWORK POLICY PACE is an agent's command.
"""

import json
import os
import socket
import sys


def example(framework):
    import re
    from pathlib import Path

    manual = (Path(__file__).parents[3] / "docs" / "chaos.md").read_text(encoding="utf-8")
    scope = {"__name__": "example"}
    exec(re.search(rf"```python\n(# agent.py, on {framework}\n.*?)```", manual, re.DOTALL)[1], scope)
    return scope["main"]


def serve(path, framework):
    import asyncio
    import signal
    import traceback

    import models
    import policies

    main, model_for = example(framework), getattr(models, f"for_{framework.replace('-', '_')}")
    model_for(None)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with socket.create_server(path, family=socket.AF_UNIX) as server:
        print("ready", flush=True)
        while True:
            line, _ = server.accept()
            if os.fork():
                line.close()
                continue
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            message, outputs, _, _ = socket.recv_fds(line, 1 << 20, 2)
            for source, target in zip(outputs, (1, 2), strict=True):
                os.dup2(source, target)
            config, policy, pace = json.loads(message)
            os.environ["GAUNTLET_MCP_CONFIG"] = config
            try:
                asyncio.run(main(model_for(policies.Mind(policy, pace))))
                line.sendall(b"ok")
            except BaseException:
                traceback.print_exc(limit=0)
            os._exit(0)


def ask(path, policy, pace):
    with socket.socket(socket.AF_UNIX) as line:
        line.connect(path)
        socket.send_fds(line, [json.dumps([os.environ["GAUNTLET_MCP_CONFIG"], policy, pace]).encode()], [1, 2])
        sys.exit(line.recv(2) != b"ok")


if __name__ == "__main__":
    serve(*sys.argv[1:]) if len(sys.argv) == 3 else ask(sys.argv[1], *sys.argv[3:])
