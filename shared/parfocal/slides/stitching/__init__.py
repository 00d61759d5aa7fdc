"""Joining overlapping camera tiles into one picture. Positions are top-left corners, in pixels.

In order: `layout` chooses pairs, `texture` prepares tiles, `registration` measures each pair,
`placement` reconciles the pairs, `lighting` finds shading and exposures, and `blending` draws.
"""
