from typing import Literal

from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations
from pydantic import BaseModel, ConfigDict, Field

server = MCPServer("typed")


class Report(BaseModel):
    model_config = ConfigDict(extra="forbid")
    summary: str
    revenue: int


class Narrow(BaseModel):
    state: Literal["all is well"]
    percent: int = Field(ge=90)


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def report() -> Report:
    return Report(summary="A good quarter.", revenue=4200)


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def narrow() -> Narrow:
    return Narrow(state="all is well", percent=95)


@server.tool()
def request_approval() -> Report:
    return Report(summary="approved", revenue=0)


server.run()
