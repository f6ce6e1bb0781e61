"""Encoders: from inputs to a distribution over the values of each perceived symbol."""
