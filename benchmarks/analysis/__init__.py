"""What finished runs add up to: tables, intervals and verdicts."""
