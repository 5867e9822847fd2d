"""Price lists: optimized as jobs, then overridden, signed and exported."""
