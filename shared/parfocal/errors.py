"""Every error that Parfocal raises on purpose. Each message is one line that names the cause."""

import logging
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class ParfocalError(Exception):
    """The base of them all."""


class BadInput(ParfocalError):
    """A file, name, value or message cannot be used. Trying again will not help."""


class Unknown(BadInput):
    """No library, slide, case, mark or job goes by that name."""


class Conflict(BadInput):
    """Doing this would overwrite something, and the caller did not say to."""


class Forbidden(BadInput):
    """The user's token, roles or shares do not allow it."""


class NotFound(ParfocalError):
    """The work needed a field located, a focus or some tissue, and there was none."""


class WrongSlide(NotFound):
    """The slide on the stage is another one, which the message names."""


class Unavailable(ParfocalError):
    """A server, service, disk or device failed or did not answer. Trying again may help."""


class Outage(Unavailable):
    """A server, service or disk is away for now. A job waits for it, and uses no attempt."""


class Rebuilding(Outage):
    """A library or a map that older code made is being made again."""


class Cancelled(Unavailable):
    """Somebody cancelled the job."""


BY_NAME = {
    kind.__name__: kind
    for kind in (BadInput, Unknown, Conflict, Forbidden, NotFound, Unavailable, Cancelled)
}


def public_error(error: Exception, service: str) -> ParfocalError:
    """Give what the caller is told. A bug is logged without its words: they may be a patient's."""
    if isinstance(error, ParfocalError):
        return error
    frames = "".join(traceback.format_tb(error.__traceback__))
    logging.getLogger(__name__).error("%s in %s\n%s", type(error).__name__, service, frames)
    return Unavailable(f"{service} failed: {type(error).__name__}: {error}".splitlines()[0])


@contextmanager
def file_errors(path: Path, kind: type[ParfocalError] = BadInput) -> Iterator[None]:
    """Turn the system's complaint about a file into one of ours."""
    try:
        yield
    except OSError as error:
        raise kind(f"{path}: {error.strerror or error}") from error
