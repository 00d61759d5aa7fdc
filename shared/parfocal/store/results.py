"""Saved searches."""

from parfocal.contracts.results import SavedResult
from parfocal.store.tables import Table

RESULTS = Table("saved result", SavedResult)
