"""Documents in; concepts, examples and exercises out."""
