"""The database, SQLite or PostgreSQL, and transactions on it.

Writers take turns, so that whatever one has checked still holds when it commits. Readers see one
moment, and wait for nobody.
"""

import secrets
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from itertools import islice
from pathlib import Path
from typing import Any

import sqlalchemy as sql
from filelock import FileLock
from sqlalchemy import ColumnElement, Row, Select, Table, select
from sqlalchemy.dialects import sqlite
from sqlalchemy.exc import ArgumentError, DBAPIError, InterfaceError, OperationalError

from parfocal.contracts.base import new_id
from parfocal.contracts.message import Account
from parfocal.errors import BadInput, Outage, Unavailable, file_errors
from parfocal.settings import NO_DATABASE, Settings
from parfocal_records import schema

Rows = Iterable[tuple[Table, dict[str, Any]]]
PAGE = 500
PATIENCE_S = 60  # with another writer
WRITERS_LOCK = 0x70617266  # any number that no other user of the database has chosen
OLDEST_POSTGRESQL = 15


def paged[Item](items: Iterable[Item], size: int = PAGE) -> Iterator[list[Item]]:
    """Cut items into lists that each fit one statement."""
    remaining = iter(items)
    return iter(lambda: list(islice(remaining, size)), [])


class Transaction:
    def __init__(self, connection: sql.Connection) -> None:
        self.connection = connection
        self.viewer: Account | None = None  # its user, if they are not of the staff
        self.has_written = False

    def rows(self, query: Select) -> Sequence[Row]:
        return self.connection.execute(query).all()

    def row(self, query: Select) -> Row | None:
        return self.connection.execute(query).first()

    def values(self, query: Select | sql.CompoundSelect) -> list[Any]:
        return list(self.connection.execute(query).scalars())

    def value(self, query: Select) -> Any:
        return self.connection.execute(query).scalar()

    def pages(self, query: Select) -> Iterator[Sequence[Row]]:
        """Read any number of rows in little memory."""
        with self.connection.execute(query, execution_options={"yield_per": PAGE}) as found:
            yield from found.partitions(PAGE)

    def add(self, rows: Rows) -> None:
        """Insert the rows whose keys are not there yet."""
        insert = _insert_columns if self.connection.dialect.name == "postgresql" else _insert_rows
        for page in paged(rows, 20 * PAGE):
            by_table = defaultdict(list)
            for table, row in page:
                by_table[table].append(row)
            for table, own in by_table.items():
                insert(self.connection, table, own)
                self.has_written = True

    def update(self, table: Table, where: ColumnElement[bool], /, **values: Any) -> int:
        return self._change(table.update().where(where).values(values))

    def delete(self, table: Table, *where: ColumnElement[bool]) -> int:
        return self._change(table.delete().where(*where))

    def remove(self, table: Table, where: ColumnElement[bool]) -> int:
        """Delete records with all the rows that belong to them, and count the records."""
        for part in schema.PARTS[table]:
            self.delete(part, part.c.owner.in_(select(table.c.id).where(where)))
        return self.delete(table, where)

    def setting(self, name: str) -> str | None:
        return self.value(select(schema.settings.c.value).where(schema.settings.c.name == name))

    def set_setting(self, name: str, value: str) -> None:
        self.delete(schema.settings, schema.settings.c.name == name)
        self.add([(schema.settings, {"name": name, "value": value})])

    def counter(self, name: str) -> int:
        counters = schema.counters.c
        return self.value(select(counters.value).where(counters.name == name)) or 0

    def count(self, name: str, by: int) -> None:
        counters = schema.counters
        if by and not self.update(counters, counters.c.name == name, value=counters.c.value + by):
            self.add([(counters, {"name": name, "value": by})])

    def analyse(self) -> None:
        """Let PostgreSQL's planner see what is there, after an import."""
        if self.connection.dialect.name == "postgresql":
            self.connection.exec_driver_sql("ANALYZE")

    def _change(self, statement: sql.Update | sql.Delete) -> int:
        count = self.connection.execute(statement).rowcount
        self.has_written |= bool(count)
        return count


class Database:
    """Safe to use from several threads. A failure of its server or disk is raised as `Outage`."""

    def __init__(self, location: str | Path) -> None:
        """Open a URL or a SQLite file, and bring it to this release's schema."""
        self._engine = _engine_for(location)
        url = self._engine.url
        self.file = Path(url.database or "") if url.drivername == "sqlite" else None
        self._name = self.file or f"PostgreSQL at {url.host or 'its socket'}:{url.port or 5432}"
        # SQLite makes a second writer poll, which is slow and unfair.
        self._turn = threading.Lock() if self.file else nullcontext()
        self.identity = self._prepare()

    @classmethod
    def of(cls, settings: Settings) -> Database:
        if not settings.has_database:
            raise BadInput(NO_DATABASE)
        return cls(settings.database_url or settings.home / "records.sqlite")

    @contextmanager
    def reading(self) -> Iterator[Transaction]:
        begin = (
            "BEGIN" if self.file else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY"
        )
        with self._transaction(begin) as transaction:
            yield transaction

    @contextmanager
    def writing(self) -> Iterator[Transaction]:
        lock = f"SELECT pg_advisory_xact_lock({WRITERS_LOCK})"
        begin = "BEGIN IMMEDIATE" if self.file else lock
        with self._turn, self._transaction(begin) as transaction:
            yield transaction

    def usage(self) -> tuple[int, bool]:
        """Give its size in bytes, and whether a commit survives a power cut."""
        if self.file:
            with file_errors(self.file, Outage):
                return self.file.stat().st_size, True
        synced = (
            "current_setting('fsync') = 'on' AND current_setting('synchronous_commit') <> 'off'"
        )
        with self.reading() as transaction:
            size, durable = transaction.connection.exec_driver_sql(
                f"SELECT pg_database_size(current_database()), {synced}"
            ).one()
        return size, durable

    def scrub(self) -> None:
        """Rid SQLite's log of what has been deleted."""
        if self.file:
            with self._turn, self._transaction("PRAGMA query_only = OFF") as transaction:
                if transaction.connection.exec_driver_sql(
                    "PRAGMA wal_checkpoint(TRUNCATE)"
                ).scalar():
                    raise Outage(f"another process keeps {self.file} from being rewritten")

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _transaction(self, first: str) -> Iterator[Transaction]:
        try:
            with self._engine.begin() as connection:
                connection.exec_driver_sql(first)
                yield Transaction(connection)
        except DBAPIError as error:
            if not (
                isinstance(error, OperationalError | InterfaceError) or error.connection_invalidated
            ):
                raise
            cause = str(error.orig).partition("\n")[0]
            raise Outage(f"cannot use the database {self._name}: {cause}") from None

    def _prepare(self) -> str:
        # Two processes that turn a new file to WAL at once fail without waiting for each other.
        alone = FileLock(f"{self.file}.lock") if self.file else nullcontext()
        with file_errors(Path(str(self._name)), Outage), alone, self.reading() as transaction:
            connection = transaction.connection
            if not self.file and (connection.dialect.server_version_info or ()) < (
                OLDEST_POSTGRESQL,
            ):
                raise Unavailable(f"{self._name} is older than version {OLDEST_POSTGRESQL}")
            revision = sql.inspect(connection).has_table("alembic_version") and transaction.value(
                select(sql.column("version_num")).select_from(sql.table("alembic_version"))
            )
            if revision == schema.REVISION:
                return str(transaction.setting("identity"))
        from parfocal_records.migrations import migrate  # Alembic is slow to import

        with _migrating, self.writing() as transaction:
            migrate(transaction.connection)
            first = {"identity": new_id(), "cookie secret": secrets.token_urlsafe(32)}
            transaction.add((schema.settings, {"name": k, "value": v}) for k, v in first.items())
            return str(transaction.setting("identity"))


_migrating = threading.Lock()  # Alembic keeps its state in a module


def _insert_rows(connection: sql.Connection, table: Table, rows: list[dict[str, Any]]) -> None:
    connection.execute(sqlite.insert(table).on_conflict_do_nothing(), rows)


def _insert_columns(connection: sql.Connection, table: Table, rows: list[dict[str, Any]]) -> None:
    # One statement with an array for each column is three times as fast as one for each row.
    from sqlalchemy.dialects.postgresql import ARRAY, insert  # a laptop need not wait for it

    names = list(rows[0])
    arrays = [
        sql.literal([row[name] for row in rows], ARRAY(table.c[name].type, dimensions=1))
        for name in names
    ]
    source = select(*map(sql.func.unnest, arrays))
    connection.execute(insert(table).from_select(names, source).on_conflict_do_nothing())


def _engine_for(location: str | Path) -> sql.Engine:
    try:
        url = sql.make_url(location) if isinstance(location, str) else None
    except ArgumentError, ValueError:
        raise BadInput("PARFOCAL_DATABASE_URL is not like postgresql://user@host/name") from None
    # A statement's parameters may be a patient's.
    common: dict[str, Any] = {"hide_parameters": True, "max_overflow": -1}
    if url and url.drivername != "sqlite":
        options = {
            "connect_timeout": 3,
            "tcp_user_timeout": 10_000,
            "prepare_threshold": None,  # a plan for any search is a poor one for most
            "options": f"-c lock_timeout={PATIENCE_S}s -c tcp_keepalives_idle=30 -c jit=off",
        }
        url = url.set(drivername="postgresql+psycopg")
        return sql.create_engine(url, connect_args=options, pool_pre_ping=True, **common)
    url = url or sql.URL.create("sqlite", database=str(location))
    options = {"timeout": PATIENCE_S, "isolation_level": None}
    engine = sql.create_engine(url, connect_args=options, **common)
    pragmas = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON"
    sql.event.listen(engine, "connect", lambda connection, _: connection.executescript(pragmas))
    return engine
