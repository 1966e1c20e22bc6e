"""One async interface over every back end, with the journal behind it."""
