"""Where trials run, and how a study resumes."""
