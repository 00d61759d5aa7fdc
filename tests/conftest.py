import gc
import os
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
import redis
from hypothesis import settings as hypothesis_settings

import parfocal
from parfocal.runtime.node import Node
from parfocal.runtime.service import service_names
from parfocal.settings import load_settings
from tests import servers

pytest_plugins = ["tests.specimens", "tests.bench", "tests.casework"]

DATA = Path(__file__).parents[2] / "shared" / "data"

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")

gc.set_threshold(50_000)  # as the command does

# No test may reach the developer's own home or servers.
for variable in [name for name in os.environ if name.startswith("PARFOCAL_")]:
    del os.environ[variable]
# The pretrained model triples a cell's time, so only the tests that are about it use it.
os.environ["PARFOCAL_CELL_MODEL"] = "built-in"


def missing(reason):
    """Skip on a developer's machine; fail in CI, where everything must run."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        missing("the real images are not in ../shared/data")
    return DATA


def _server(start, folder):
    with ExitStack() as stack:
        try:
            url = start(folder, stack, servers.docker_answers())
        except servers.Missing as reason:
            missing(str(reason))
        yield url


@pytest.fixture(scope="session")
def redis_server(tmp_path_factory):
    yield from _server(servers.start_redis, tmp_path_factory.mktemp("redis"))


@pytest.fixture(scope="session")
def rabbitmq_server(tmp_path_factory):
    yield from _server(servers.start_rabbitmq, tmp_path_factory.mktemp("rabbitmq"))


@pytest.fixture(scope="session")
def postgresql_server(tmp_path_factory):
    yield from _server(servers.start_postgresql, tmp_path_factory.mktemp("postgresql"))


@pytest.fixture
def database_url(postgresql_server):
    servers.empty_database(postgresql_server)
    return postgresql_server


@pytest.fixture
def store_url(redis_server):
    with redis.Redis.from_url(redis_server) as client:
        client.flushall()
    return redis_server


@pytest.fixture
def broker_url(rabbitmq_server):
    servers.delete_job_queues(rabbitmq_server, [*service_names(), "test"])
    return rabbitmq_server


@pytest.fixture
def embedded(tmp_path):
    """The settings of an empty installation."""
    return {"home": tmp_path / "home", "user": "tester"}


@pytest.fixture
def hospital(embedded, broker_url, store_url):
    return embedded | {"broker_url": broker_url, "store_url": store_url}


@pytest.fixture(params=["embedded", "hospital"])
def mode(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def serve(request):
    """Run services on a node of their own, as `parfocal serve` does. Only it has the database."""
    with ExitStack() as nodes:

        def start(settings, *names):
            if "broker_url" in settings and (not names or "case-records" in names):
                settings = {"database_url": request.getfixturevalue("database_url")} | settings
            node = nodes.enter_context(closing(Node(load_settings(**settings))))
            for name in names or set(service_names()) - {"microscope-gateway"}:
                node.serve(name)
            return node

        yield start


@pytest.fixture
def lab(mode, serve):
    """An empty laboratory, in each mode in turn."""
    if "broker_url" in mode:
        serve(mode)
    with parfocal.connect(**mode) as lab:
        yield lab


@pytest.fixture
def laptop(embedded):
    """An empty embedded laboratory, for what does not depend on the mode."""
    with parfocal.connect(**embedded) as lab:
        yield lab
