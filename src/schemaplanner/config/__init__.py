"""Connection settings, and the reader for MCP clients' config files. `sources.config` is the public import path."""
