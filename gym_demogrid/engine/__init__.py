"""The one compiled engine behind every world."""
