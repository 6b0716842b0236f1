"""One run: its training env, its meter, its evaluation and its record."""
