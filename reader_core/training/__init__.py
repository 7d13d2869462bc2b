"""From data files to a run folder."""
