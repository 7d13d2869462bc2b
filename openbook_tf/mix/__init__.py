"""The data that the bundled adapter is tuned on."""
