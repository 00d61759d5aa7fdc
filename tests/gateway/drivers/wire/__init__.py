"""Simulated controllers at the far end of a pseudo-terminal.

They follow what other public drivers show of each protocol, and share nothing with ours. Whatever
those leave unconfirmed is an option, so that a driver can be tried both ways.
"""
