"""One run of the workload, calm or with seeded faults, and what it left in the store."""

import os
import random
import re
import signal
import sys
import threading
import time
from collections import Counter
from contextlib import ExitStack, closing
from dataclasses import dataclass, field

import parfocal
from parfocal.client.controls import COMMAND_LIFE_S
from parfocal.contracts.base import content_id
from parfocal.store.arrays import array_table
from parfocal.store.libraries import read_chunks
from parfocal.store.maps import WARM, open_map
from parfocal.synthetic.smear import draw_smear
from tests import servers
from tests.chaos import workload
from tests.chaos.workload import LANES, patiently
from tests.commands import environment
from tests.proxy import Proxy
from tests.specimens import write_slide

IMPORTABLE = {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}  # in any folder
WORKERS = [
    ["feature-indexer"],
    ["feature-indexer", "case-records"],
    ["segmentation-worker", "case-records"],
]
STALL_S = 180
STEP_UM = 10


@dataclass
class Outcome:
    state: dict  # equal between any two runs of one workload
    faults: Counter = field(default_factory=Counter)
    moves: Counter = field(default_factory=Counter)


def run(folder, jobs, seed, *, broker=None, fault_every=None):
    """With no broker, two embedded processes share one home."""
    folder.mkdir(parents=True)
    with ExitStack() as stack:
        site = Site(folder, stack, broker)
        workload.prepare(site.settings)
        clients = [
            site.spawn("client", "tests.chaos.workload", folder, seed, jobs // LANES, *lanes)
            for lanes in (range(0, LANES, 2), range(1, LANES, 2))
        ]
        faults = site.faults() if broker else {}
        for number, client in enumerate(clients):
            faults[f"client {number} killed"] = client.stop
        outcome, finished = Outcome({}), threading.Event()
        mover = threading.Thread(
            target=site.move_stage, args=(outcome.moves, finished), daemon=True
        )
        if broker:
            mover.start()
        _disturb(site, clients, faults, fault_every, random.Random(seed), outcome.faults)
        finished.set()
        if broker:
            mover.join()
        with patiently(parfocal.connect, **site.settings) as lab:
            outcome.state = patiently(_state, lab, folder)
        return outcome


class Site:
    def __init__(self, folder, stack, broker):
        self.folder, self.stack, self.processes = folder, stack, []
        self.settings = {"home": folder / "home", "user": "chaos", "query_timeout_s": 15}
        self.settings["memory_cap_mb"] = 16  # so that maps retire all the time
        if broker is None:
            return
        self.redis, store_url = servers.run_redis(
            self._folder("redis"), stack, "--appendfsync", "always"
        )
        self.rabbit, broker_url = servers.run_rabbitmq(self._folder("rabbitmq"), stack, broker)
        self.postgresql, database_url = servers.run_postgresql(stack)
        urls = (store_url, broker_url, database_url)
        self.proxies = [stack.enter_context(closing(Proxy(url))) for url in urls]
        self.settings |= {"store_url": self.proxies[0].url, "broker_url": self.proxies[1].url}
        self.processes += [self.redis, self.rabbit, self.postgresql]
        self.workers = [
            self.spawn("worker", "parfocal", "serve", *names, database_url=self.proxies[2].url)
            for names in WORKERS
        ]
        slide = write_slide(folder / "stage.tiff", draw_smear(1024, 768, seed=0).image, 0.5)
        self.spawn("gateway", "parfocal", "serve", "microscope-gateway", simulated_slide=slide)
        with parfocal.connect(**self.settings) as lab:
            servers.until(lambda: len(lab.overview().processes) == len(WORKERS) + 1, 300)

    def spawn(self, name, module, *arguments, **settings):
        command = [sys.executable, "-m", module, *map(str, arguments)]
        variables = environment(self.settings | settings) | IMPORTABLE
        folder = self._folder(f"{name} {len(self.processes)}")
        self.processes.append(process := servers.Process(command, folder, variables))
        self.stack.callback(process.stop)
        return process

    def faults(self):
        return {
            "Redis killed": self.redis.stop,
            "RabbitMQ killed": self.rabbit.stop,
            "PostgreSQL killed": self.postgresql.stop,
            "database connections cut": self.proxies[2].cut,
            "store connections cut": self.proxies[0].cut,
            "broker connections cut": self.proxies[1].cut,
            **{f"worker {number} killed": one.stop for number, one in enumerate(self.workers)},
        }

    def move_stage(self, moves, finished):
        """Each move is sent once, and must take the stage one step or, unanswered, none."""
        with patiently(parfocal.connect, **self.settings) as lab:
            here = patiently(lab.microscope).x_um
            while not finished.wait(0.05):
                step = STEP_UM if moves.total() % 2 else -STEP_UM
                try:
                    lab.move(step, 0, relative=True)
                    allowed = {1}
                except parfocal.ParfocalError:
                    time.sleep(COMMAND_LIFE_S + 0.5)
                    allowed = {0, 1}
                before, here = here, patiently(lab.microscope).x_um
                right = round((here - before) / step) in allowed
                moves["wrong" if not right else "unanswered" if 0 in allowed else "answered"] += 1

    def _folder(self, name):
        (self.folder / name).mkdir()
        return self.folder / name


def _disturb(site, clients, faults, every, chance, counts):
    """A fault for `every` so many jobs, each kind in turn. The dead are started again."""
    coming, due = [], every or float("inf")
    done, advanced = 0, time.monotonic()
    while any(client.process.poll() != 0 for client in clients):
        for process in site.processes:
            if (status := process.process.poll()) not in (None, 0):
                log = (process.folder / "output.log").read_text()[-3000:]
                assert status in (-signal.SIGKILL, 3), log
                process.start()
        if done != (
            done := sum(f.read_text().count('["done ') for f in site.folder.glob("lane *"))
        ):
            advanced = time.monotonic()
            if done >= due:
                coming = coming or chance.sample(sorted(faults), len(faults))
                counts[name := coming.pop()] += 1
                time.sleep(chance.uniform(0, 0.05))
                faults[name]()
                due += every * chance.uniform(0.5, 1.5)
        assert time.monotonic() - advanced < STALL_S, f"the work stalled; see {site.folder}"
        time.sleep(0.05)


def _state(lab, folder):
    store, noted = lab.node.store, {}
    for journal in folder.glob("lane *"):
        noted |= workload.read_journal(journal)
    servers.until(lambda: not store.keys("outbox"))
    tables = {table for batch in store.snapshot() for table, _ in batch.writes if store.keys(table)}
    warm = {array_table(key) for key in store.keys(WARM.name)}
    return {
        "acknowledged": noted,
        "jobs": {job.id: job.state for job in lab.jobs()},
        "libraries": {one.name: _library(lab, one) for one in lab.libraries()},
        "slides": {one.name: (one.id, _map(lab, one)) for one in lab.slides()},
        "marks": {
            mark.label: (sorted(mark.description.split()), mark.revision)
            for mark in lab.marks(workload.BOARD)
        },
        "trail entries": _audited(lab),
        "left over": sorted(
            table
            for table in tables - warm
            if table.startswith(("steps/", "parts/", "arrays/", "job command", "dead letter"))
        ),
    }


def _audited(lab):
    """How often the trail has each change. A refusal, such as a lost race for a mark, is none."""
    page = lab.audit_trail()
    entries = page.entries
    while page.earlier:
        entries += (page := lab.audit_trail(before=page.earlier)).entries
    changes = (
        one.what for one in entries if one.action == "changed" and "the controls" not in one.what
    )
    return Counter(re.sub(r"mark \w+", "mark", what) for what in changes)


def _library(lab, library):
    rows = sorted(
        (key, label, content_id(vector.tobytes()))
        for chunk in read_chunks(lab.node.store, library, library.chunks)
        for key, label, vector in zip(chunk.ids, chunk.labels, chunk.vectors, strict=True)
    )
    return library.size, library.classes, library.model, rows


def _map(lab, slide):
    arrays = open_map(lab.node.store, lab.node.volume, slide.maps["blobs"])
    return content_id(*(array.tobytes() for array in arrays.values()))


def complaints(outcome, calm, jobs):
    """What is wrong with a run, by itself and beside the calm one."""
    state, found = outcome.state, []
    edits = {key[7:]: label for key, label in state["acknowledged"].items() if key[:6] == "edited"}
    for label, (words, revision) in state["marks"].items():
        if (
            words != sorted(key for key in edits if edits[key] == label)
            or revision != len(words) + 1
        ):
            found.append(f"{label} lost an edit, or has one twice")
    if Counter(state["jobs"].values()) != {"done": jobs + 1} or len(edits) != jobs:
        found.append(
            f"the jobs are {dict(Counter(state['jobs'].values()))}, with {len(edits)} edits"
        )
    entries = state["trail entries"].total()
    if entries != (changes := jobs + 1 + workload.MARKS + len(edits)):
        found.append(f"the trail has {entries} entries for {changes} changes")
    if state["left over"]:
        found.append(f"left over: {state['left over'][:5]}")
    if outcome.moves["wrong"]:
        found.append(f"the stage made {outcome.moves['wrong']} wrong moves")
    return found + [f"the {part} differ" for part in state if state[part] != calm.state[part]]
