"""The MCP server: check arguments, call below, fit the answer to a model's context."""
