"""From blocks to passages that stand alone. Knows nothing of formats."""
