"""Binding the arguments of a planned call."""
