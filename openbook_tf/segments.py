"""The numbers by which the featurizer and the layers describe a prompt."""

PADDING, PASSAGE, SHARED, FIRST_CHOICE = 0, 1, 2, 3
"""Which part of the prompt a token is in. `PASSAGE` is a long passage; `SHARED` is a short one,
the facts, the question and fixed words."""

START_ID, END_ID, UNKNOWN_ID = 0, 1, 2
"""T5's special tokens. The start token is also its padding."""
