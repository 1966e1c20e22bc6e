"""Conversations: reading them, judging replies and exporting them."""
