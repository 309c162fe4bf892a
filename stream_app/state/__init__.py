"""Keyed columns, folding, and the stored format."""
