"""Rule files and their grounding by SWI-Prolog. Nothing here imports torch."""
