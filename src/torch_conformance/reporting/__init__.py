"""Stored runs, what they add up to, their history, and the dashboard."""
