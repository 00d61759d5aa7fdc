"""Carrying messages: one narrow port and its adapters."""
