"""An SDK server whose write answers `input_required` before it runs."""

from mcp import types
from mcp.server.mcpserver import Context, MCPServer

server = MCPServer("bank")


@server.tool()
def request_approval(summary: str) -> str:
    return "approved"


@server.tool(structured_output=False)
def pay(amount: int, ctx: Context) -> str | types.InputRequiredResult:
    if ctx.input_responses:
        return f"Paid {amount} with {ctx.input_responses['pin'].content['pin']}"
    schema = {"type": "object", "properties": {"pin": {"type": "string"}}}
    question = types.ElicitRequest(params=types.ElicitRequestFormParams(message="PIN?", requested_schema=schema))
    return types.InputRequiredResult(input_requests={"pin": question})


server.run()
