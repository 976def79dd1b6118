"""Saved formats: checkpoints, predictions, scores, and the checkpoints of other code bases."""
