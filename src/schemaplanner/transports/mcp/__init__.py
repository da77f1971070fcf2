"""MCP servers over stdio, Streamable HTTP and SSE, in any protocol revision."""
