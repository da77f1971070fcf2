"""The definition of the ranking. The scorer evaluates it for one endpoint, and the index for all at once."""
