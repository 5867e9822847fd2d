"""Signed messages to retail systems."""
