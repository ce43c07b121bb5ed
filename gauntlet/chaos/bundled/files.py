"""Text files in one folder. The tools have the names that the off-the-shelf filesystem server uses."""

from pathlib import Path

from gauntlet.chaos.bundled.toolbox import Toolbox, ToolError, inside

server = Toolbox("files")


@server.tool(read_only=True)
def read_text_file(folder: Path, path: str) -> str:
    """Reads a text file."""
    if not inside(folder, path).is_file():
        raise ToolError(f"There is no file {path}.")
    return inside(folder, path).read_text(encoding="utf-8", errors="replace")


@server.tool(read_only=False, idempotent=True)
def write_file(folder: Path, path: str, content: str) -> str:
    """Writes a text file, in place of any that has this name."""
    target = inside(folder, path)
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_text(content, encoding="utf-8", errors="replace")
    return f"Wrote {path}."


@server.tool(read_only=True)
def search(folder: Path, pattern: str) -> str:
    """Lists the files whose name or text contains the pattern."""
    files = [file for file in sorted(folder.rglob("*")) if file.is_file() and file.resolve().is_relative_to(folder)]
    texts = {str(file.relative_to(folder)): file.read_text(encoding="utf-8", errors="replace") for file in files}
    return "\n".join(name for name, text in texts.items() if pattern.lower() in f"{name} {text}".lower()) or "No files."
