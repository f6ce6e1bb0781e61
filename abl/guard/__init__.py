"""The guard: a model of the data alone, and the choice between it and the rules."""
