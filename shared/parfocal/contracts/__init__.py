"""The messages that services exchange and the records that they store."""
