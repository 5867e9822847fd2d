"""Sales histories, in versions."""
