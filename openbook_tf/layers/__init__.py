"""T5 (Raffel et al., 2020) in Keras, as far as scoring given answers needs it."""
