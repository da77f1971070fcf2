"""From a request to hits and planned calls."""
