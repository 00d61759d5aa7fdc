"""Every error that Parfocal raises on purpose. Each message is one line that names the cause."""


class ParfocalError(Exception):
    """The base of them all."""


class BadInput(ParfocalError):
    """A file, name, value or message cannot be used. Trying again will not help."""


class Unknown(BadInput):
    """No library, slide, case, mark or job goes by that name."""


class Conflict(BadInput):
    """Doing this would overwrite something, and the caller did not say to."""


class Unavailable(ParfocalError):
    """A server, service, disk or device failed or did not answer. Trying again may help."""
