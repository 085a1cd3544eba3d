"""Values only: money, messages, events, requests and views."""
