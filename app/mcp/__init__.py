"""Perdure as an MCP server, for assistants: on stdio, and at /mcp."""
