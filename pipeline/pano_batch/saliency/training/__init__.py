"""Training on a user's panoramas, and the recipe of the shipped weights."""
