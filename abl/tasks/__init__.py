"""Built-in tasks. Each makes examples for a rule file, as a user's table would."""
