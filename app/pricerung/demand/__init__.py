"""`Sales` in, a `DemandModel` out."""
