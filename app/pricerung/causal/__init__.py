"""A table in, a causal graph out. Knows nothing of retail."""
