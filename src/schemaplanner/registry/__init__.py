"""Versioned collections of tools, in memory or stored."""
