"""What the first release wrote opens whole: its homes, its Redis stores and its backups."""

import json
import shutil
import subprocess
import sys
from itertools import count
from types import SimpleNamespace

import pytest
import redis

import parfocal
from parfocal.runtime.node import Node
from parfocal.settings import load_settings
from parfocal.store.redis import RedisStore
from parfocal.store.sqlite import SqliteStore
from parfocal_records import upgrade
from tests import servers
from tests.commands import environment
from tests.deploy.site import first_release
from tests.upgrade import released_site
from tests.upgrade.released_site import PASSWORD, shown


class Crash(BaseException):
    pass


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    return first_release(tmp_path_factory.mktemp("release"))


def run_release(release, settings, *arguments):
    command, variables = [sys.executable, *map(str, arguments)], environment(settings) | release
    return subprocess.run(command, env=variables, capture_output=True, text=True, cwd="/")


@pytest.fixture(scope="module", params=["embedded", "hospital"])
def written(request, release, cell_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("written")
    settings, keys = {"home": folder / "home", "user": "tester"}, {}
    if request.param == "hospital":
        urls = map(request.getfixturevalue, ("redis_server", "rabbitmq_server"))
        settings |= dict(zip(("store_url", "broker_url"), urls, strict=True))
        (server := redis.Redis.from_url(settings["store_url"])).flushall()
        servers.delete_job_queues(settings["broker_url"], ["feature-indexer", "case-records"])
    done = run_release(release, settings, released_site.__file__, folder, cell_folder)
    assert done.returncode == 0, done.stderr
    if request.param == "hospital":
        keys = {key: server.dump(key) for key in server.scan_iter()}
    return SimpleNamespace(folder=folder, keys=keys, **json.loads(done.stdout))


@pytest.fixture
def old(written, request):
    """The settings of a fresh copy of what it wrote."""
    settings = request.getfixturevalue("hospital" if written.keys else "embedded")
    shutil.copytree(written.folder / "home", settings["home"])
    if not written.keys:
        return settings
    with redis.Redis.from_url(settings["store_url"]) as server:
        for key, value in written.keys.items():
            server.restore(key, 0, value)
    return settings | {"database_url": request.getfixturevalue("database_url")}


@pytest.fixture
def opened(old, serve):
    def open_():
        if "store_url" in old:
            serve(old)
        return parfocal.connect(**old | {"database_url": ""})

    return open_


def lacks(new, old, at=""):
    """Where today's answer is not the old one. It may have more fields."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [fault for key in old for fault in lacks(new.get(key, ...), old[key], f"{at}.{key}")]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [fault for pair in zip(new, old, strict=True) for fault in lacks(*pair, at)]
    return [] if new == old else [f"{at}: {new!r} is not {old!r}"]


def check_whole(lab, written):
    assert lacks(shown(lab), written.shown) == []
    assert (
        lab.verify_password("ann", PASSWORD) and lab.account_of_token(written.token).name == "vic"
    )
    trail = [entry.model_dump(mode="json") for entry in lab.audit_trail().entries]
    assert [
        one for one in written.trail if trail.count(one) != 1 and "E-9" not in one["what"]
    ] == []
    assert "Eve" not in str(trail) and "erased" in lab.audit_trail(containing="E-9").entries[0].what


def finish_the_waiting_job(lab):
    assert lab.wait("waiting").result["case"] == "B-2"
    lab.remove_slide("late")


def test_it_opens_whole_and_work_goes_on(opened, written, old, release, tmp_path):
    with opened() as lab:
        finish_the_waiting_job(lab)
        check_whole(lab, written)
        draft, corrected, amended = lab.screens()
        assert [one.needs_amendment for one in (draft, corrected, amended)] == [False, True, False]
        assert lab.get_screen(amended.id).conclusion == "Refer."
        cells = [cell for one in (corrected, amended) for cell in lab.report(one.id).screen.cells]
        suggested = [cell for cell in cells if cell.suggestion and cell.suggestion.label]
        assert lab.agreement("blood").suggested == len(suggested) > 0
        assert lab.sign(draft.id).reports == lab.find_screens("removed").total == 1
        assert (lab.find_cases(limit=1).total, lab.find_cases("second na").total) == (2, 1)
        assert lab.back_up(shutil.copytree(written.folder / "tape", tmp_path / "tape"))
        assert not [one for one in lab.overview().findings if "swept" in one.what]
        tables = {table for batch in lab.node.store.snapshot() for table, _ in batch.writes}
        assert not [one for one in tables if one in upgrade.TABLES_AND_LOGS or "marks" in one]
        assert lab.node.store.log("audit") == []
        erased = lab.erase_case("A-1")
        assert (erased.slides, erased.screens, erased.cells) == (1, 2, 1)
        assert "Ada" not in str([lab.audit_trail(), lab.saved_results()])
    refused = run_release(release, old, "-m", "parfocal", "cases", "list")
    assert "the store has format 2" in refused.stderr


def test_an_upgrade_that_is_cut_short_anywhere_is_finished_by_the_next(
    opened, written, old, monkeypatch
):
    def crashing(real):
        def call(*given):
            if next(calls) == allowed:
                raise Crash
            return real(*given)

        return call

    for allowed in count():  # noqa: B007
        calls = count()
        with monkeypatch.context() as patch:
            for owner, name in (
                (SqliteStore, "commit"),
                (RedisStore, "commit"),
                (upgrade, "convert_trail"),
            ):
                patch.setattr(owner, name, crashing(getattr(owner, name)))
            try:
                Node(load_settings(**old)).close()
                break
            except Crash:
                continue
    assert allowed >= 4
    with opened() as lab:
        finish_the_waiting_job(lab)
        check_whole(lab, written)


def test_its_backup_restores_in_either_mode(written, lab):
    assert lab.restore(written.folder / "tape").problems == []
    check_whole(lab, written)


def test_its_backup_does_not_undo_an_erasure_since_the_upgrade(opened, written, tmp_path):
    with opened() as lab:
        lab.erase_case("A-1")
        assert (
            lab.restore(shutil.copytree(written.folder / "tape", tmp_path / "tape")).erased_cases
            == 1
        )
        assert [case.accession for case in lab.cases()] == ["B-2"]
        assert not any(cell.case for cell in lab.cells("blood"))


def test_it_waits_for_the_old_services_and_needs_an_empty_database(
    old, release, tmp_path, monkeypatch
):
    used = f"sqlite:///{tmp_path}/used.sqlite"
    with parfocal.connect(home=tmp_path / "elsewhere", database_url=used) as lab:
        lab.add_case("Z-1")
    with pytest.raises(parfocal.Conflict, match="an empty one"):
        parfocal.connect(**old | {"database_url": used})
    if "store_url" in old:
        with pytest.raises(parfocal.Unavailable, match="upgraded when case-records starts"):
            parfocal.connect(**old | {"database_url": ""})
    serving = "import os, parfocal; parfocal.connect().node.announce('workstation'); os._exit(0)"
    assert run_release(release, old, "-c", serving).returncode == 0
    monkeypatch.setattr(upgrade, "SILENCE_S", 0)
    with pytest.raises(parfocal.Unavailable, match="earlier release is still running"):
        parfocal.connect(**old)


def test_a_program_of_the_old_release_that_stays_open_is_refused_its_writes(embedded, release):
    program = (
        "import parfocal; lab = parfocal.connect(); print(lab.add_case('A-1').id, flush=True);"
        "input(); lab.add_case('B-2')"
    )
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    options = {"env": environment(embedded) | release, "cwd": "/", "text": True}
    with subprocess.Popen([sys.executable, "-c", program], **options, **pipes) as old:
        assert old.stdout.readline()
        with parfocal.connect(**embedded) as lab:
            assert [case.accession for case in lab.cases()] == ["A-1"]
        assert "it has been upgraded" in old.communicate("\n")[1]
