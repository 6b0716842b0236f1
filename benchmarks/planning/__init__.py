"""What to run: options and study files, expanded into trials."""
