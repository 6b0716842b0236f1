"""What the neural agents share."""
