"""R2D3, R2D2 and DQfD."""
