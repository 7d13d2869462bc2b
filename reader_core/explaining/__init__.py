"""The evidence behind an answer, and its report and figure."""
