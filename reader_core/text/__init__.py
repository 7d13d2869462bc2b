"""Text to features: tokens, vocabularies, facts, and what every featurizer shares."""
