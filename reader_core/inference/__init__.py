"""Answers: the graph that gives them, loaded models, metrics, exports and their clients."""
