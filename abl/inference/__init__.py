"""Engines compute the sums over explanations that the loss is made of."""
