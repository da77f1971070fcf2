"""Secrets: finding them in a configuration, and keeping them out of results, errors and logs."""
