"""case-records: the one writer of all that cannot be rebuilt, in SQL."""
