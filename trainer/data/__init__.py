"""Rows in memory: their encoding, their splits, and a model's predictions and score on them."""
