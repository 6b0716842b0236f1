"""Other libraries' algorithms as agents."""
