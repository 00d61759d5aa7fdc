"""Blood cells, as pure functions of pixels: outline, describe, compare, vote."""
