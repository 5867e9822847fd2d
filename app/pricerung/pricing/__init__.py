"""A `DemandModel` and the rules of a shop in, a `PriceList` out."""
