"""Spoken commands and spoken feedback, both offline."""
