"""Markdown and its dialects. LaTeX is rewritten as MyST, so it passes through here too."""
