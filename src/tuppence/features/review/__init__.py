"""Scoring and flagging tasks after they end."""
