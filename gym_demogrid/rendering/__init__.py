"""Pictures and text of a world."""
