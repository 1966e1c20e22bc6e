"""Pages of a PDF: their text layer, and the transcriptions of a vision model."""
