"""Writes flow charts as draw.io files."""

import re
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import SubElement

from gauntlet.chaos.bundled.toolbox import Toolbox, ToolError

server = Toolbox("drawio")
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")


@server.tool(read_only=False, idempotent=True)
def create_diagram(folder: Path, name: str, steps: list[str]) -> str:
    """Draws the steps as boxes joined by arrows, and saves them as NAME.drawio."""
    if not re.fullmatch(r"[\w-]{1,80}", name):
        raise ToolError("A name has only letters, digits, _ and -.")
    document = ElementTree.Element("mxfile")
    root = SubElement(SubElement(SubElement(document, "diagram", id=name, name=name), "mxGraphModel"), "root")
    SubElement(root, "mxCell", id="0")
    SubElement(root, "mxCell", {"parent": "0"}, id="1")
    for index, step in enumerate(steps):
        label = _NOT_IN_XML.sub("", str(step))
        box = SubElement(root, "mxCell", {"parent": "1"}, id=f"box{index}", value=label, style="rounded=1;", vertex="1")
        SubElement(box, "mxGeometry", {"as": "geometry"}, x=str(40 + 200 * index), y="40", width="160", height="60")
        if index:
            ends = {"parent": "1", "source": f"box{index - 1}", "target": f"box{index}"}
            arrow = SubElement(root, "mxCell", ends, id=f"arrow{index}", edge="1")
            SubElement(arrow, "mxGeometry", {"as": "geometry"}, relative="1")
    ElementTree.ElementTree(document).write(folder / f"{name}.drawio", encoding="utf-8", xml_declaration=True)
    return f"Wrote {name}.drawio."


@server.tool(read_only=True)
def search(folder: Path, label: str) -> str:
    """Lists the diagrams that contain this label."""
    found = (file.name for file in sorted(folder.glob("*.drawio")) if label.lower() in _labels(file).lower())
    return "\n".join(found) or "No diagrams."


def _labels(file: Path) -> str:
    try:
        return "\n".join(cell.get("value", "") for cell in ElementTree.parse(file).iter("mxCell"))
    except ElementTree.ParseError:
        return ""
