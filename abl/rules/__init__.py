"""The rules as a model of the labels: their weights, their verdicts and their exports."""
