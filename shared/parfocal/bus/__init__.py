"""Carrying messages: one narrow port, two adapters, and the one loop that every service runs."""
