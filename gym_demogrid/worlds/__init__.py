"""Fully observed worlds with a fixed layout, small enough for a table."""
