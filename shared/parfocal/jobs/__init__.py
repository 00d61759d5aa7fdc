"""Durable work: the worker loop, the outbox, locks, and the administration of jobs."""
