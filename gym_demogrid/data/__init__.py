"""Demonstrations: episodes, their file, and exchange with other libraries."""
