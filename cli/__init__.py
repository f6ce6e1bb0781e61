"""The `abl` command."""
