"""Bytes or file rows in; a validated batch and its rejects out."""
