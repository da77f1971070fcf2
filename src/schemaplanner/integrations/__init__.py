"""Thin adapters to agent frameworks. Each module needs the extra of its own name."""
