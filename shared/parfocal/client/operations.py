"""Looking after an installation."""

from typing import TYPE_CHECKING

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
from parfocal.contracts.operations import Backup, GetOverview, Overview, Restored
from parfocal.errors import BadInput

if TYPE_CHECKING:
    from parfocal.operations.backup import Installation
    from parfocal.operations.backup_folder import BackupFolder


class OperationCalls(Link):
    def overview(self) -> Overview:
        """Report on workers, queues, microscopes and storage, with what is wrong and what to do."""
        return self._ask(GetOverview())

    def dead_letters(self) -> list[DeadLetter]:
        """List refused messages, and jobs that ran out of attempts, the newest first."""
        return self._ask(ListDeadLetters())

    def retry_dead_letter(self, letter_id: str) -> Job:
        """Start its job again, in its sender's name."""
        return self._ask(RetryDeadLetter(letter=letter_id))

    def drop_dead_letter(self, letter_id: str) -> DeadLetter:
        """Forget a dead letter without retrying it."""
        return self._ask(DropDeadLetter(letter=letter_id))

    def back_up(self, folder: PathName, *, keep: int = 7) -> Backup:
        """Copy all records and files to a folder, which keeps `keep` backups."""
        from parfocal.operations.backup import back_up

        if keep < 1:
            raise BadInput("a folder must keep at least one backup")
        return back_up(*self._installation_and(folder), keep)

    def restore(self, folder: PathName, backup: str | None = None) -> Restored:
        """Add the last backup, or the last whose name begins so. Nothing is overwritten.

        Files that are sound on neither side are the result's `problems`.
        """
        from parfocal.operations.restore import restore

        restored = restore(*self._installation_and(folder), backup)
        self._await_learning()
        return restored

    def note_erasures(self, folder: PathName) -> None:
        """Tell a backup folder of the erasures since its last backup, without making another."""
        from parfocal.operations.backup import note_erasures

        note_erasures(*self._installation_and(folder))

    def sweep(self) -> Swept:
        """Delete the files that no record has named for a day."""
        return self._run(Sweep())

    def erase_case(self, accession: str) -> Erased:
        """Remove for good its slides, marks, screens, reports, saved searches and library cells."""
        return self._run(EraseCase(accession=accession))

    def _installation_and(self, folder: PathName) -> tuple[Installation, BackupFolder]:
        from parfocal.operations.backup import Installation
        from parfocal.operations.backup_folder import BackupFolder

        site = Installation(self.node.store, self.node.volume, self._ask, self._progress)
        return site, BackupFolder(as_path(folder))
