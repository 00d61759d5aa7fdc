"""Wiring a process together: its services, dispatch, authorisation, periodic tasks, metrics."""
