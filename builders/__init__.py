"""Scripts that build LLM training sets."""

__version__ = "0.1.0"
