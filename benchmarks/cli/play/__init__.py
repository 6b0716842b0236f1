"""Recording demonstrations from the keyboard."""
