"""Accuracy and speed of the demand model, beside baselines and peers."""
