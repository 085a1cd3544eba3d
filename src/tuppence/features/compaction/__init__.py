"""Sending less history: snapshots of old steps, shortened results, and Recall."""
