"""Run folders: their format, their weights, and opening them."""
