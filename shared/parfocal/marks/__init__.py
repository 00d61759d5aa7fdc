"""Virtual marks, as pure functions: their geometry, and the formats of other programs."""
