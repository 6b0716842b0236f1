"""demo-ppo."""
