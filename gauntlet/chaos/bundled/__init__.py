"""Small, real MCP servers for the reference pipeline. They import little, so that they start at once."""
