"""Documents and functions to tools."""

from schemaplanner.sources.loading import load

__all__ = ["load"]
