"""Causal discovery: a table in, a directed acyclic graph out. It knows nothing of retail."""
