"""Reaching people: places, the outbox, the webhook and Telegram."""
