"""Runs an MCP agent through failures that are caused on purpose."""
