"""Run folders: how they are drafted, written and opened."""
