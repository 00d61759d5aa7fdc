"""Looking after an installation."""

from parfocal.client.link import Link, PathName, as_path
from parfocal.contracts.cases import EraseCase, Erased
from parfocal.contracts.jobs import (
    DeadLetter,
    DropDeadLetter,
    Job,
    ListDeadLetters,
    RetryDeadLetter,
    Sweep,
    Swept,
)
from parfocal.contracts.operations import Backup, GetOverview, Overview
from parfocal.errors import BadInput


class OperationCalls(Link):
    def overview(self) -> Overview:
        """Workers, queues, microscopes and storage, with what is wrong and what to do."""
        return self._ask(GetOverview(), Overview)

    def dead_letters(self) -> list[DeadLetter]:
        """Messages that were refused, and jobs that ran out of attempts. The newest first."""
        return self._ask(ListDeadLetters(), list[DeadLetter])

    def retry_dead_letter(self, letter_id: str) -> Job:
        """Start its job again, in its sender's name."""
        return self._ask(RetryDeadLetter(letter=letter_id), Job)

    def drop_dead_letter(self, letter_id: str) -> DeadLetter:
        return self._ask(DropDeadLetter(letter=letter_id), DeadLetter)

    def back_up(self, folder: PathName, *, keep: int = 7) -> Backup:
        """Copy all records and files, as of one moment. The folder keeps `keep` backups."""
        from parfocal.operations.backup import back_up

        if keep < 1:
            raise BadInput("a folder must keep at least one backup")
        return back_up(self.node.store, self.node.volume, as_path(folder), keep, self._progress)

    def restore(self, folder: PathName, backup: str | None = None) -> Backup:
        """Add the last backup, or the last whose name begins so. Nothing is overwritten."""
        from parfocal.operations.restore import restore

        return restore(self.node.store, self.node.volume, as_path(folder), backup, self._progress)

    def sweep(self) -> Swept:
        """Delete the files that no record has named for a day."""
        return self._run(Sweep(), Swept)

    def erase_case(self, accession: str) -> Erased:
        """Remove for good its slides, marks, screens, reports, saved searches and library cells."""
        return self._run(EraseCase(accession=accession), Erased)
