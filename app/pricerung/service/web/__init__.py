"""What every route shares: the guard, the error replies and common parameters."""
