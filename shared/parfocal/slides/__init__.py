"""Slides, as pure functions of pixels: landmarks, geometric hashing, verification."""
