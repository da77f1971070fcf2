"""A local page on which to try requests. It searches, explains and plans, and never calls an endpoint."""
