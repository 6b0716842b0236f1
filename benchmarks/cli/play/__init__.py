"""Recording demonstrations from the keyboard, the mouse or a gamepad. See docs/playing.md."""
