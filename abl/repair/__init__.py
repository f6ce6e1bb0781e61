"""Repair: a search for the edits to doubtful clauses that the labels pay for."""
