"""Store format 1's audit trail, which names cases and slides in its text.

Each entry keeps its words, and is tied to the case, slide and account that they name. So a search
finds it, and an erasure takes its words away.
"""

import re
from collections.abc import Iterator
from itertools import chain

from sqlalchemy import select

from parfocal.contracts.access import AuditEntry
from parfocal.contracts.base import content_id, folded
from parfocal.contracts.cases import Erasure, case_id
from parfocal.store.port import Store
from parfocal_records.database import PAGE, Transaction, paged
from parfocal_records.erasure import list_erasures, remember
from parfocal_records.schema import accounts, cases, slide_names, trail

ERASED = "erased case "
CASE = re.compile(r"\b(?:case|accession|case to) ")
SLIDE = re.compile(r"\b(?:slide|source|target|Scan|Screen|Map|name) ")
USER = re.compile(r"\b(?:user|with|token for|token of|name) ")
SCREEN = re.compile(r"\bscreen ([0-9a-f]{12})\b")
RENAMED = re.compile(r"(?:RenameSlide, )?slide (.+?)(?: of case .+)?(?:, name |: \{'name': .)(.+)")
END_OF_NAME = re.compile(r" of case | as | with |[,:)]|$")


def convert_trail(store: Store, transaction: Transaction) -> None:
    """Copy the trail, and remember the erasures that it tells of."""
    later_names: dict[str, str] = {}
    for entry in chain.from_iterable(_pages(store)):
        if entry.what.startswith(ERASED):
            erasure = Erasure(case_id=case_id(entry.what.removeprefix(ERASED)))
            remember(transaction, erasure, entry.at, "", unfinished=False)
        elif renamed := RENAMED.fullmatch(re.sub(r".\}$", "", entry.what)):
            later_names[folded(renamed[1])] = folded(renamed[2])
    erased, users = list_erasures(transaction), set(transaction.values(select(accounts.c.id)))
    for page in _pages(store):
        named = [
            (list(map(case_id, _names(CASE, one))), _slide_names(one, later_names)) for one in page
        ]
        known_cases, known_slides = set(erased), dict[str, str]()
        for some in paged({key for keys, _ in named for key in keys}):
            known_cases.update(transaction.values(select(cases.c.id).where(cases.c.id.in_(some))))
        for some in paged({name for _, names in named for name in names}):
            found = transaction.rows(select(slide_names).where(slide_names.c.folded_name.in_(some)))
            known_slides |= {row.folded_name: row.owner for row in found}
        rows = []
        for entry, (keys, names) in zip(page, named, strict=True):
            case = next((key for key in keys if key in known_cases), None)
            slide = next((known_slides[name] for name in names if name in known_slides), None)
            erasing = entry.what.startswith(ERASED)
            is_gone = case in erased and entry.at <= erased[case]
            rows.append(
                {
                    "key": content_id(entry.model_dump_json()),
                    "at": entry.at,
                    "user_name": entry.user,
                    "user_id": folded(entry.user),
                    "action": entry.action,
                    "what": "erased" if erasing else None,
                    "detail": None if erasing or is_gone else entry.what,
                    "case_id": case,
                    "slide_id": None if is_gone else slide,
                    "screen_id": (screen := SCREEN.search(entry.what)) and screen[1],
                    "report": None,
                    "account": next((name for name in _names(USER, entry) if name in users), None),
                }
            )
        transaction.add((trail, row) for row in rows)


def _pages(store: Store) -> Iterator[list[AuditEntry]]:
    for start in range(0, store.log_length("audit"), PAGE):
        yield [
            AuditEntry.model_validate_json(one) for one in store.log("audit", start, start + PAGE)
        ]


def _slide_names(entry: AuditEntry, later_names: dict[str, str]) -> list[str]:
    """List the slide names in an entry, and then those that they were changed to."""
    names = _names(SLIDE, entry)
    for name in names:  # which grows meanwhile
        if (later := later_names.get(name)) and later not in names:
            names.append(later)
    return names


def _names(before: re.Pattern[str], entry: AuditEntry) -> list[str]:
    """List all that could be a name after one of these words, the longest first."""
    rests = [entry.what[word.end() :][:201] for word in before.finditer(entry.what)]
    names = {folded(rest[: end.start()]) for rest in rests for end in END_OF_NAME.finditer(rest)}
    return sorted(names, key=lambda name: (-len(name), name))
