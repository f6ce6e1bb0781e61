"""Several labels read from one text, with rules over the labels and the phrases it mentions."""
