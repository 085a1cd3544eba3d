"""Small models that guess a prompt's tier, fitted to recorded outcomes and stored as plain data."""
