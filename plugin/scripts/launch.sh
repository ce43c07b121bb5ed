#!/bin/sh
# Starts the MCP server. In shell, so that it can explain a Python that is missing or too old.
scripts=$(dirname "$0")
. "$scripts/find_python.sh"

find_python 11 && exec "$python" -I "$scripts/launch.py"

python=${GAUNTLET_PYTHON:-python3}
version=$("$python" -V </dev/null 2>&1) || version="missing or not usable"
echo "Gauntlet needs Python 3.11 or later, but $python is $version." \
  "Install a newer one (for example: uv python install 3.13), or set GAUNTLET_PYTHON to its path." >&2
exit 1
