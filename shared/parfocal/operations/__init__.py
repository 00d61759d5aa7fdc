"""Looking after an installation: its state, its metrics and logs, and its backups."""
