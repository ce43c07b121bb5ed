"""Denies a Gauntlet subagent every tool outside its role. Reads a PreToolUse event; status 2 denies the call.

Runs outside the server's environment: the standard library only, and nothing newer than Python 3.6.
"""

import json
import re
import runpy
import sys
from pathlib import Path

TABLE = Path(__file__).absolute().parent.parent / "gauntlet" / "server" / "roles.py"
AGENT = re.compile(r"(?:gauntlet:)?gauntlet-(attacker|inspector|holdout-evaluator)")
PREFIXES = ("mcp__plugin_gauntlet_gauntlet__", "mcp__gauntlet__")
# In auto mode, Claude Code takes a subagent's report through this tool, whatever the allowlist says.
HANDBACK = "SubagentHandback"
ALLOW, DENY = 0, 2


def main() -> int:
    event = json.loads(sys.stdin.buffer.read().decode("utf-8", "replace"))
    agent = AGENT.fullmatch(str(event.get("agent_type")))
    if not agent:
        return ALLOW
    role, tool = agent.group(1), event.get("tool_name")
    allowed = [name for name, roles in runpy.run_path(str(TABLE))["ROLES"].items() if role in roles]
    if tool == HANDBACK or tool in [prefix + name for prefix in PREFIXES for name in allowed]:
        return ALLOW
    print(f"Gauntlet's {role} may not call {tool}. Its tools are: {', '.join(allowed)}.", file=sys.stderr)
    return DENY


if __name__ == "__main__":
    sys.exit(main())
