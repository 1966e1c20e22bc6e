"""As much of TeX as it takes to read a book: its inputs, macros and environments. Nothing is typeset."""
