"""A microscope that looks at a slide file, with the faults of a real one."""
