"""Answering requests from one version of a catalog, through the index or exhaustively."""
