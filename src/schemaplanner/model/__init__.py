"""Frozen values that every layer shares: specs, requests and results."""
