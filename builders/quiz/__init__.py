"""Multiple-choice questions: reading, checking and exporting them."""
