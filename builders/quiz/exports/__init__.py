"""The forms of the kept questions that trainers and evaluators read."""
