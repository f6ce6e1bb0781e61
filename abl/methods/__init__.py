"""Other methods, to compare with. They share the rule files, data, trainer and audit."""
