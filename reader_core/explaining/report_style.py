"""The colours and wording that the HTML report and the PNG figure share."""

COLOURS = {
    "ink": "#1b2430",
    "muted": "#566170",
    "rule": "#d9dee5",
    "wash": "#f4f6f9",
    "baseline": "#8a94a1",
    # Blue and vermilion, which stay apart under the common kinds of colour blindness.
    "blue": "#0068a8",
    "vermilion": "#b84a00",
    # The darkest shades: ink is legible on both.
    "heat": "#4aa8e0",
    "highlight": "#f5b52e",
}

CHOICES_TITLE = "Answer with and without facts"
FACTS_TITLE = "Facts and their effect"
FACTS_CAPTION = "Effect: percentage points that the answer loses without this fact."
DECISIVE_CAPTION = "◆ The answer changes without it."
SMALLEST_FULL_EFFECT = 0.01
"""No smaller effect gets a bar of full length, so that a negligible one also looks it."""
