"""Agents that keep a table. They need no torch."""
