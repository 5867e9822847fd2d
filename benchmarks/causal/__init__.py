"""Causal discovery against its peers."""
