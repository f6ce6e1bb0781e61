"""The guard: the rules are mixed with models of the data, so that they can only add to it."""
