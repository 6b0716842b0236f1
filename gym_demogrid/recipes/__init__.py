"""How an env is made, what it can be trusted to offer, and how its episodes are judged."""
