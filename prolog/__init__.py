"""The abduction library and the built-in tasks' rules, as package data."""
