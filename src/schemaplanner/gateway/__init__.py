"""The four tools through which an agent reaches a whole catalog, and the MCP server that offers them."""
