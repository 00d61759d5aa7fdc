"""The HTTP routes. They only translate; the client does the work."""
