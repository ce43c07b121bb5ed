#!/bin/sh
# The PreToolUse hook. It runs before every tool call of every agent, so most calls end here, without Python.
event=$(cat)
case $event in
  *'"agent_type"'*) ;;
  *) exit 0 ;;
esac
printf '%s' "$event" |
  grep -Eq '"agent_type" *: *"(gauntlet:)?gauntlet-(attacker|inspector|holdout-evaluator)"' || exit 0

scripts=$(dirname "$0")
. "$scripts/find_python.sh"

# Only status 2 denies a call, so every kind of failure has to become that.
if ! find_python 6; then
  echo "Gauntlet found no Python to check this call with, so it is refused." >&2
  exit 2
fi
printf '%s' "$event" | "$python" -I -S "$scripts/guard.py" || exit 2
