"""Reading JSON and YAML documents from files, streams and URLs."""
