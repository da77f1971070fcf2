"""Catalogs in SQLite and PostgreSQL, and their index cache."""
