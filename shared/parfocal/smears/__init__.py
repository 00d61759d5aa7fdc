"""Screening a blood smear, reviewing its cells and reporting them. Pure logic."""
