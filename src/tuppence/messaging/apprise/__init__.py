"""E-mail, Slack, Discord, ntfy and the rest, through Apprise."""
