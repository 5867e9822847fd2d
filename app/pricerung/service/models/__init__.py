"""Demand models: fitted as jobs, or imported."""
