"""Files and frames in, one checked `Sales` table out."""
