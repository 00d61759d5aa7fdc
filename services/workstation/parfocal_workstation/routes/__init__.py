"""The HTTP routes. They check, record and translate; the client does the work."""
