"""Training: batches, the step, and the race that escapes local optima."""
