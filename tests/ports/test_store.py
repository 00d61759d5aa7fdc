"""One contract for both stores."""

import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
import redis

from parfocal import BadInput, Unavailable
from parfocal.contracts.cases import Case
from parfocal.settings import load_settings
from parfocal.store import arrays, open_store
from parfocal.store.port import Batch
from parfocal.store.sqlite import SqliteStore
from parfocal.store.tables import Catalogue, Replica
from parfocal.store.transaction import transact
from tests.servers import free_port


@pytest.fixture(params=["sqlite", "redis"])
def reopen(request, tmp_path):
    urls = {}
    if request.param == "redis":
        urls = {"store_url": request.getfixturevalue("store_url"), "broker_url": "amqp://unused"}
    return lambda: closing(open_store(load_settings(home=tmp_path, **urls)))


@pytest.fixture
def store(reopen):
    with reopen() as store:
        yield store


def test_values_come_back_whole_after_reopening(reopen):
    values = {"": b"empty key", "naïve 名": bytes(range(256)), "nothing": b""}
    with reopen() as store:
        assert store.commit(Batch(writes={("t", key): value for key, value in values.items()}))
    with reopen() as store:
        assert store.get("t", [*values, "absent"]) == [*values.values(), None]
        assert store.keys("t") == sorted(values)
        assert store.get("t", []) == store.keys("other") == []


@pytest.mark.parametrize("expected", [{"a": b"stale"}, {"a": None}, {"b": b""}, {"e": None}])
def test_a_wrong_expectation_changes_nothing(store, expected):
    store.commit(Batch(writes={("t", "a"): b"1", ("t", "e"): b"", ("u", "a"): b"1"}))
    batch = Batch(
        expected={("t", key): value for key, value in expected.items()},
        drops=["u"],
        writes={("t", "a"): b"2"},
        appends=[("log", b"entry")],
    )
    assert not store.commit(batch)
    assert store.get("t", ["a"]) == store.get("u", ["a"]) == [b"1"]
    assert store.log("log") == []


def test_drops_come_before_writes_and_none_deletes(store):
    store.commit(Batch(writes={("t", "a"): b"1", ("u", "a"): b"1", ("u", "b"): b"1"}))
    assert store.commit(Batch(drops=["t"], writes={("t", "b"): b"2", ("u", "a"): None}))
    assert store.keys("t") == store.keys("u") == ["b"]


def test_a_log_reads_from_any_position(store):
    store.commit(Batch(appends=[("log", b"0"), ("other", b"x"), ("log", b"1")]))
    store.commit(Batch(appends=[("log", b"2")]))
    assert [store.log("log", start) for start in (0, 2, 3)] == [[b"0", b"1", b"2"], [b"2"], []]
    assert [store.log("log", *span) for span in ((0, 0), (1, 2))] == [[], [b"1"]]
    assert (store.log_length("log"), store.log_length("none")) == (3, 0)


def test_concurrent_writers_lose_no_update(reopen, store):
    def increment(transaction):
        count = int(transaction.get("t", ["count"])[0] or 0) + 1
        transaction.put("t", "count", b"%d" % count)
        transaction.append("log", b"%d" % count)

    def writer(_):
        with reopen() as own:
            for _ in range(20):
                transact(own, increment)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(writer, range(4)))
    assert store.log("log") == [b"%d" % count for count in range(1, 81)]


def test_an_error_from_a_stale_read_is_retried_and_a_real_one_is_raised(store):
    def meddled(transaction):
        if transaction.get("t", ["a"]) == [None]:
            store.commit(Batch(writes={("t", "a"): b"1"}))
            raise BadInput("stale")
        transaction.put("t", "b", b"never")
        raise BadInput("real")

    with pytest.raises(BadInput, match="real"):
        transact(store, meddled)
    assert store.keys("t") == ["a"]


def test_arrays_of_any_size_and_shape_come_back(store):
    saved = {
        "large": np.random.default_rng(0).random((arrays.CHUNK_BYTES // 10, 3)),
        "strided": np.arange(12).reshape(3, 4).T,
        "empty": np.zeros((0, 2), np.complex64),
        "scalar": np.array(2.5),
        "words": np.array(["é", "lymphocyte"]),
    }
    arrays.save_arrays(store, "map", saved)
    for loaded in (arrays.StoredArrays(store, "map"), arrays.unpack(arrays.pack(saved))):
        assert loaded.keys() == saved.keys()
        for name, array in saved.items():
            np.testing.assert_array_equal(loaded[name], array, strict=True)
    assert len(store.keys(arrays.array_table("map"))) > len(saved) + 1


def test_a_replica_follows_additions_changes_and_removals(store):
    cases = Catalogue("thing", Case)

    def put(key, accession):
        case = accession and Case(id=key, accession=accession, patient=None, opened_by="tester")
        transact(store, lambda transaction: cases.put(transaction, key, case))

    put("1", "a")
    put("2", "b")
    replica = Replica(store, cases)
    assert replica.current() is replica.current()
    put("1", None)
    put("2", "changed")
    put("3", "c")
    now = {key: case.accession for key, case in replica.current().items()}
    assert now == {"2": "changed", "3": "c"}


def test_a_later_format_is_refused(reopen, store):
    store.commit(Batch(writes={("meta", "format"): b"99"}))
    with pytest.raises(Unavailable, match="format 99"):
        reopen()


def test_a_full_redis_refuses_a_batch_whole_and_an_evicting_one_is_refused(store_url, tmp_path):
    settings = load_settings(home=tmp_path, store_url=store_url, broker_url="amqp://unused")
    with closing(open_store(settings)) as store, redis.Redis.from_url(store_url) as admin:
        try:
            admin.config_set("maxmemory", 1)
            with pytest.raises(Unavailable, match="is full"):
                store.commit(Batch(writes={("t", "a"): b"1"}, appends=[("log", b"1")]))
            assert store.keys("t") == store.log("log") == []
            admin.config_set("maxmemory", "1gb", "maxmemory-policy", "allkeys-lru")
            with pytest.raises(Unavailable, match="noeviction"):
                open_store(settings)
        finally:
            admin.config_set("maxmemory", 0, "maxmemory-policy", "noeviction")


def test_a_redis_that_is_down_is_named_without_its_password(tmp_path):
    url = f"redis://:secret@127.0.0.1:{free_port()}"
    with pytest.raises(Unavailable, match=r"Redis at 127\.0\.0\.1:\d+.*refused") as error:
        open_store(load_settings(home=tmp_path, store_url=url, broker_url="amqp://unused"))
    assert "secret" not in str(error.value)


def test_a_damaged_sqlite_file_is_named(tmp_path):
    (tmp_path / "store.sqlite").write_bytes(b"something else" * 100)
    with pytest.raises(Unavailable, match="not a database"):
        open_store(load_settings(home=tmp_path))


def test_a_snapshot_is_of_one_moment_while_writers_go_on(store, tmp_path, monkeypatch):
    def write(turn):
        writes = {(f"table {n % 5}", f"{turn} {n}"): b"%d" % turn for n in range(400)}
        writes |= {
            ("table 0", f"{turn - 1} 0"): None,
            ("scratch", str(turn)): b"",
            ("at", ""): b"%d" % turn,
        }
        store.commit(
            Batch(drops=["scratch"], writes=writes, appends=[(f"log {turn % 3}", b"%d" % turn)])
        )
        states.append(dump(store))

    def dump(one):
        tables = [*(f"table {n}" for n in range(5)), "scratch", "at"]
        rows = [(one.keys(table), one.get(table, one.keys(table))) for table in tables]
        return rows, [one.log(f"log {n}") for n in range(3)]

    states = []
    monkeypatch.setattr(sys.modules[type(store).__module__], "BATCH_BYTES", 10_000)
    write(0)
    with closing(SqliteStore(tmp_path / "copy")) as copy:
        for turn, batch in enumerate(store.snapshot(), 1):
            copy.commit(batch)
            if turn < 8:
                write(turn)
        assert len(states) > 3 and dump(copy) in states
