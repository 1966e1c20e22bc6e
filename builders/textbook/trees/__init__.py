"""Formats that are trees of elements: XML, and the HTML that pandoc writes."""
