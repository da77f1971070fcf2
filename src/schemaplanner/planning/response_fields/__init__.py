"""Selecting the response fields of a planned call."""
