"""Makes questions that only a fact can settle: facts, then frames, groups and questions."""
