"""What the web console shows, and signing in to it."""
