"""Scripts that build LLM training sets."""
