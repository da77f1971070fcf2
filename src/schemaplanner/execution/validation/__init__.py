"""Validating and coercing arguments, and validating responses."""
