"""Bringing a database to the schema of this release, through Alembic."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import Connection

from parfocal.errors import Unavailable


def migrate(connection: Connection) -> None:
    """Apply the revisions that the database lacks, in the connection's transaction."""
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    try:
        command.upgrade(config, "head")
    except CommandError:
        raise Unavailable(
            "the database is a later Parfocal's; install the release that wrote it, or a later one"
        ) from None
