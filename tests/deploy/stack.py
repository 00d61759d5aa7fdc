"""Runs what the compose file describes as plain processes, on private loopback ports.

Commands, environments, health checks and configuration files are the deployment's own, with
addresses and paths exchanged. Prometheus is told the copies' addresses, for want of Docker's DNS,
and looks back no weeks.
"""

import json
import os
import re
import socket
import time
from contextlib import suppress
from graphlib import TopologicalSorter
from pathlib import Path

import yaml

from tests.deploy.site import PATH, program, run, succeed
from tests.servers import Process, free_port, postgresql_folder, until

DOCKER_EXEC = """
import json, os, sys
compose, exec_, no_terminal, service, *command = sys.argv[1:]
assert (compose, exec_, no_terminal) == ("compose", "exec", "-T")
os.execvpe(command[0], command, json.load(open({file!r}))[service])
"""


class Copy:
    """What would be one container."""

    def __init__(self, name, service, folder):
        self.name, self.service, self.folder = name, service, folder
        self.ports = {str(port): free_port() for port in service.get("expose", [])}
        self.ports |= {
            str(one["target"]): int(one["published"]) for one in service.get("ports", [])
        }
        self.paths, self.environment = {}, {}
        folder.mkdir(parents=True)

    def log(self):
        return (self.folder / "output.log").read_text()

    def run(self, *command):
        return run(*command, environment=self.environment, cwd=self.folder)


class Stack:
    def __init__(self, site, cleanup):
        self.site, self._cleanup = site, cleanup
        self.copies = {
            name: [
                Copy(name, service, site.folder / "run" / f"{name}-{number}")
                for number in range(service.get("scale", 1))
            ]
            for name, service in site.services().items()
        }
        self._healthy = set()

    def __getitem__(self, name):
        return self.copies[name][0]

    def up(self, names):
        """Each starts as soon as what it depends on is healthy."""
        needs = {name: self[name].service.get("depends_on", ()) for name in names}
        for name in filter(needs.__contains__, TopologicalSorter(needs).static_order()):
            for needed in needs[name]:
                self._await_health(needed)
            for copy in self.copies[name]:
                self._start(copy)
        for name in names:
            self._await_health(name)

    def stop(self, names):
        """As Docker does: ask them all to end, and wait."""
        processes = [copy.process.process for name in names for copy in self.copies[name]]
        for process in processes:
            process.terminate()
        for process in processes:
            process.wait(90)
        self._healthy -= set(names)

    def with_docker_exec(self):
        file = self.site.folder / "environments.json"
        file.write_text(json.dumps({name: self[name].environment for name in self.copies}))
        return self.site.with_docker(DOCKER_EXEC.format(file=str(file)))

    def _start(self, copy):
        if copy.name == "postgres":  # its user may not enter the site's folder
            copy.folder, as_owner = postgresql_folder(self._cleanup)
        self._mount(copy)
        environment = copy.service.get("environment", {})
        copy.environment = {name: self._local(copy, value) for name, value in environment.items()}
        copy.environment |= {"PATH": PATH, "HOME": str(copy.folder), "LANG": "C.UTF-8"}
        command = [self._local(copy, word) for word in copy.service["command"]]
        if copy.name == "prometheus":  # the image's entry point
            command.insert(0, "prometheus")
        if copy.name == "rabbitmq":
            copy.environment |= self._erlang(copy)
        if copy.name == "postgres":
            self._initialise_postgres(copy, as_owner)
            command = [*as_owner, *command, "-k", ""]
        copy.process = Process([program(command[0]), *command[1:]], copy.folder, copy.environment)
        self._cleanup.callback(copy.process.stop)

    def _mount(self, copy):
        configuration = []
        for volume in copy.service["volumes"]:
            place = source = Path(volume["source"])
            if volume["type"] == "volume":
                (place := self.site.folder / "volumes" / source).mkdir(parents=True, exist_ok=True)
            elif source.is_relative_to(self.site.deploy / "config"):
                place = copy.folder / volume["target"].lstrip("/")
                files = source.iterdir() if source.is_dir() else [source]
                configuration += [(file, place / file.relative_to(source)) for file in files]
            copy.paths[volume["target"]] = str(place)
        for file, place in configuration:
            text = self._local(copy, file.read_text())
            place.parent.mkdir(parents=True, exist_ok=True)
            text = re.sub(r" offset \d+d", "", text) if file.name == "alerts.yml" else text
            place.write_text(self._without_dns(text) if file.name == "prometheus.yml" else text)

    def _local(self, copy, text):
        swaps = {"0.0.0.0": "127.0.0.1"} | copy.paths | copy.ports
        for name in self.copies:
            swaps |= {f"{name}:{a}": f"127.0.0.1:{b}" for a, b in self[name].ports.items()}
        either = "|".join(map(re.escape, swaps))
        return re.sub(rf"(?<![\w.-])({either})(?![\w.-])", lambda one: str(swaps[one[1]]), text)

    def _without_dns(self, text):
        settings = yaml.safe_load(text)
        settings["global"] = dict.fromkeys(settings["global"], "1s")
        for job in settings["scrape_configs"]:
            for lookup in job.pop("dns_sd_configs", []):
                job["static_configs"] = [
                    {
                        "targets": [f"127.0.0.1:{copy.ports[str(lookup['port'])]}"],
                        "labels": {"__meta_dns_name": name},
                    }
                    for name in lookup["names"]
                    for copy in self.copies[name]
                ]
        return yaml.safe_dump(settings)

    def _initialise_postgres(self, copy, as_owner):
        """What PostgreSQL's image does with an empty volume."""
        (environment := copy.environment)["PGDATA"] = str(copy.folder / "data")
        (copy.folder / "password").write_text(environment["POSTGRES_PASSWORD"])
        login = ["--username", environment["POSTGRES_USER"], "--pwfile", "password"]
        options = environment["POSTGRES_INITDB_ARGS"].split()
        where = {"environment": environment, "cwd": copy.folder}
        succeed(*as_owner, "initdb", "--no-sync", *login, *options, **where)
        create = f"CREATE DATABASE {environment['POSTGRES_DB']}"
        succeed(*as_owner, "postgres", "--single", "postgres", input=create, **where)

    def _erlang(self, copy):
        """What RabbitMQ's image settles, and a name server of its own."""
        port, loopback = str(free_port()), "-kernel inet_dist_use_interface {127,0,0,1}"
        names = Process([program("epmd"), "-address", "127.0.0.1", "-port", port], copy.folder)
        self._cleanup.callback(names.stop)
        return {
            "ERL_EPMD_PORT": port,
            "RABBITMQ_CONFIG_FILES": f"{copy.folder}/etc/rabbitmq/conf.d",
            "RABBITMQ_CTL_ERL_ARGS": loopback,
            "RABBITMQ_DIST_PORT": str(free_port()),
            "RABBITMQ_ENABLED_PLUGINS_FILE": copy.paths["/etc/rabbitmq/enabled_plugins"],
            "RABBITMQ_LOG_BASE": str(copy.folder),
            "RABBITMQ_MNESIA_BASE": copy.paths["/var/lib/rabbitmq"],
            "RABBITMQ_NODENAME": f"parfocal{port}@localhost",
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": loopback,
        }

    def _await_health(self, name):
        if name not in self._healthy and "healthcheck" in self[name].service:
            for copy in self.copies[name]:
                until(lambda copy=copy: self._is_healthy(copy), 300)
            self._healthy.add(name)

    def _is_healthy(self, copy):
        assert copy.process.process.poll() is None, copy.log()
        form, *command = (self._local(copy, word) for word in copy.service["healthcheck"]["test"])
        if form == "CMD-SHELL":
            command = ["sh", "-c", *command]
        if all(map(_listens, copy.ports.values())) and copy.run(*command).returncode == 0:
            return True
        time.sleep(0.2)
        return False


def _listens(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


def listening_ports(process):
    held = {os.path.realpath(link) for link in Path(f"/proc/{process.process.pid}/fd").iterdir()}
    tables = "".join(table.read_text() for table in Path("/proc/net").glob("tcp*"))
    return {
        int(row[1].split(":")[1], 16)
        for row in map(str.split, tables.splitlines())
        if row[3] == "0A" and any(link.endswith(f"socket:[{row[9]}]") for link in held)
    }
