# find_python MINOR sets $python to an interpreter of version 3.MINOR or later, or fails.

accept_python() {
  python=$2
  # -I keeps the project's folder off the import path. stdin and stdout belong to the caller's protocol.
  "$python" -I -c "import sys; sys.exit(sys.version_info < (3, $1))" </dev/null >/dev/null 2>&1
}

find_python() {
  if [ -n "${GAUNTLET_PYTHON:-}" ]; then
    accept_python "$1" "$GAUNTLET_PYTHON"
    return
  fi
  for candidate in python3 python3.14 python3.13 python3.12 python3.11 python \
    "${PYENV_ROOT:-${HOME:-}/.pyenv}"/versions/3.*/bin/python3; do
    accept_python "$1" "$candidate" && return
  done
  candidate=$(cd / && uv python find --system --no-project ">=3.$1" </dev/null 2>/dev/null) &&
    accept_python "$1" "$candidate"
}
