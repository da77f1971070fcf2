"""JSON Schema: storage, traversal, dialects and summaries."""
