"""`python -m gauntlet.chaos.bundled NAME FOLDER` runs one server over stdio."""

import importlib
import sys
from pathlib import Path

name, folder = sys.argv[1], Path(sys.argv[2]).resolve()
importlib.import_module(f"gauntlet.chaos.bundled.{name}").server.run(folder)
