import os
from pathlib import Path

import pytest

DATA = Path(__file__).parents[2] / "shared" / "data"


def missing(reason):
    """Skip on a developer's machine; fail in CI, where everything must run."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        missing("the real images are not in ../shared/data")
    return DATA
