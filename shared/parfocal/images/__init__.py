"""Reading pictures and slides, and the volume that keeps their files."""
