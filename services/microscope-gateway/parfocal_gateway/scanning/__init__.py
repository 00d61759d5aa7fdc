"""Scanning a slide: a panorama to find the tissue, then its tiles, in focus."""
