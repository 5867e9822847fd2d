"""Pages and charts for the pricing manager, and the one-file report."""
