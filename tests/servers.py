"""Private servers: in containers where Docker answers, else as plain processes."""

import json
import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import pika
import psycopg
import redis
from pika.adapters.thread_safe_connection import Connection

# Debian's wrapper on the PATH changes user and folders; the script behind it does as it is told.
RABBITMQ_SEARCH_PATHS = {
    "system": os.pathsep.join(["/usr/lib/rabbitmq/bin", os.environ["PATH"]]),
    "4.x": os.pathsep.join([str(Path(__file__).parents[1] / ".tools/bin"), "/usr/bin", "/bin"]),
}
LOGINS = ("guest", "lis", "bench")  # the services', a submitter's and a gateway's


class Missing(Exception):
    pass


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def until(condition, timeout_s=30):
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return result


def docker_answers():
    import docker

    try:
        return docker.from_env(timeout=3).ping()
    except Exception:
        return False


class Process:
    def __init__(self, command, folder, environment=None):
        self.command, self.folder, self.environment = command, folder, environment or {}
        self.start()

    def start(self):
        with (self.folder / "output.log").open("a") as log:
            self.process = subprocess.Popen(
                self.command,
                cwd=self.folder,
                env=os.environ | self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def stop(self):
        if self.process.returncode is not None:  # its number may be another's by now
            return
        # PostgreSQL's children each lead a group of their own.
        for children in Path(f"/proc/{self.process.pid}/task").glob("*/children"):
            with suppress(OSError):
                os.kill(self.process.pid, signal.SIGSTOP)
                for child in children.read_text().split():
                    os.kill(int(child), signal.SIGKILL)
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


def start_redis(folder, stack, containers):
    if containers:
        from testcontainers.community.redis import RedisContainer

        container = stack.enter_context(RedisContainer("redis:7"))
        return f"redis://{container.get_container_host_ip()}:{container.get_exposed_port(6379)}"
    return run_redis(folder, stack)[1]


def run_redis(folder, stack, *options):
    """The process and its URL."""
    if not (program := shutil.which("redis-server")):
        raise Missing("neither Docker nor redis-server is available")
    port = free_port()
    usual = ["--bind", "127.0.0.1", "--port", str(port), "--save", "", "--appendonly", "yes"]
    stack.callback((process := Process([program, *usual, *options], folder)).stop)
    until(lambda: _answers(lambda: redis.Redis.from_url(f"redis://127.0.0.1:{port}").ping()))
    return process, f"redis://127.0.0.1:{port}"


def start_postgresql(folder, stack, containers):
    if containers:
        from testcontainers.community.postgres import PostgresContainer

        container = stack.enter_context(PostgresContainer("postgres:17", driver=None))
        return container.get_connection_url()
    return run_postgresql(stack, "-c", "fsync=off")[1]


def postgresql_program(name):
    debians = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    if not (
        found := shutil.which(name, path=os.pathsep.join([*map(str, debians), os.environ["PATH"]]))
    ):
        raise Missing("neither Docker nor PostgreSQL's server is available")
    return found


def postgresql_folder(stack):
    """A folder, and how to run as its owner, since PostgreSQL refuses to run as root."""
    folder = Path(stack.enter_context(TemporaryDirectory(ignore_cleanup_errors=True)))
    if os.geteuid():
        return folder, []
    shutil.chown(folder, "nobody")
    return folder, ["setpriv", "--reuid", "nobody", "--regid", "nogroup", "--clear-groups"]


def run_postgresql(stack, *options):
    """The process and its URL."""
    (folder, as_owner), port = postgresql_folder(stack), free_port()
    initdb = [
        postgresql_program("initdb"),
        "data",
        "--username=parfocal",
        "--encoding=UTF8",
        "--locale=C",
        "--no-sync",
    ]
    subprocess.run([*as_owner, *initdb], cwd=folder, check=True, capture_output=True)
    usual = ["-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", ""]
    process = Process([*as_owner, postgresql_program("postgres"), *usual, *options], folder)
    stack.callback(process.stop)
    url = f"postgresql://parfocal@127.0.0.1:{port}/postgres"
    until(lambda: _answers(lambda: psycopg.connect(url).close()))
    return process, url


def empty_database(url):
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")


def start_rabbitmq(folder: Path, stack, containers):
    if containers:
        from testcontainers.community.rabbitmq import RabbitMqContainer

        container = stack.enter_context(RabbitMqContainer("rabbitmq:4"))
        host, port = container.get_container_host_ip(), container.get_exposed_port(5672)
        for login in LOGINS[1:]:
            container.exec(["rabbitmqctl", "add_user", login, login])
            container.exec(["rabbitmqctl", "set_permissions", login, ".*", ".*", ".*"])
        return f"amqp://guest:guest@{host}:{port}/%2F"
    return run_rabbitmq(folder, stack)[1]


NO_SPINNING = "+S 1 +sbwt none +sbwtdcpu none +sbwtdio none"  # idle Erlang would take the cores


def run_rabbitmq(folder, stack, version="system"):
    """The process and its URL."""
    path = RABBITMQ_SEARCH_PATHS[version]
    program, epmd = (shutil.which(name, path=path) for name in ("rabbitmq-server", "epmd"))
    if not (program and epmd):
        raise Missing(f"rabbitmq-server ({version}) is not installed; see `make tools`")
    port, epmd_port = free_port(), str(free_port())
    (folder / "rabbitmq.conf").write_text(
        f"listeners.tcp.1 = 127.0.0.1:{port}\nload_definitions = {folder / 'logins.json'}\n"
    )
    rights = {"vhost": "/", "configure": ".*", "write": ".*", "read": ".*"}
    logins = {
        "vhosts": [{"name": "/"}],
        "users": [{"name": login, "password": login, "tags": []} for login in LOGINS],
        "permissions": [{"user": login, **rights} for login in LOGINS],
    }
    (folder / "logins.json").write_text(json.dumps(logins))
    (folder / "plugins").write_text("[].\n")
    environment = {
        "HOME": str(folder),
        "PATH": path,
        "ERL_EPMD_PORT": epmd_port,
        "RABBITMQ_CONF_ENV_FILE": os.devnull,
        "RABBITMQ_CONFIG_FILE": str(folder / "rabbitmq.conf"),
        "RABBITMQ_DIST_PORT": str(free_port()),
        "RABBITMQ_ENABLED_PLUGINS_FILE": str(folder / "plugins"),
        "RABBITMQ_LOG_BASE": str(folder),
        "RABBITMQ_MNESIA_BASE": str(folder),
        "RABBITMQ_NODENAME": f"parfocal{port}@localhost",
        "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": (
            f"{NO_SPINNING} -kernel inet_dist_use_interface {{127,0,0,1}}"
        ),
    }
    stack.callback(Process([epmd, "-address", "127.0.0.1", "-port", epmd_port], folder).stop)
    stack.callback((process := Process([program], folder, environment)).stop)
    url = f"amqp://guest:guest@127.0.0.1:{port}/%2F"
    until(lambda: _answers(lambda: Connection(pika.URLParameters(url)).close()), 120)
    return process, url


def as_login(url, login):
    return url.replace("guest:guest", f"{login}:{login}")


def delete_job_queues(url, addresses):
    with Connection(pika.URLParameters(url)) as connection:
        channel = connection.channel()
        for address in addresses:
            channel.queue_delete(f"parfocal.jobs.{address}")
        channel.queue_delete("parfocal.dead-letters")


def _answers(attempt):
    try:
        attempt()
    except Exception:
        time.sleep(0.1)
        return False
    return True
