"""Calls to HTTP APIs."""
