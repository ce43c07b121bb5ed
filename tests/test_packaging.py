"""What is installed must be all that the checkout runs on."""

import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_a_wheel_holds_every_file_of_the_package(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, timeout=120)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        packed = {name for name in wheel.namelist() if ".dist-info/" not in name}
    files = (path.relative_to(ROOT) for path in (ROOT / "gauntlet").rglob("*") if path.is_file())
    expected = {path.as_posix() for path in files if not any(part.startswith((".", "__pyc")) for part in path.parts)}
    assert "gauntlet/weapons/catalogue/lost_update.yaml" in expected
    assert packed == expected
