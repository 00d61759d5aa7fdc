"""One contract for both databases."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import parfocal
from parfocal.errors import Outage
from parfocal_records import schema, worklist
from parfocal_records.database import Database
from tests.commands import run
from tests.servers import free_port
from tests.workstation.archive import fill_archive


@pytest.fixture(params=["sqlite", "postgresql"])
def location(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/records.sqlite"
    return request.getfixturevalue("database_url")


def test_the_migrations_make_the_schema_once_however_many_start_together(location):
    with ThreadPoolExecutor(3) as pool:
        databases = list(pool.map(Database, [location] * 3))
    assert len({database.identity for database in databases}) == 1
    with databases[0].reading() as transaction:
        context = MigrationContext.configure(transaction.connection, opts={"compare_type": False})
        assert compare_metadata(context, schema.metadata) == []
        assert context.get_current_revision() == schema.REVISION
    for database in databases:
        database.close()


def test_a_later_schema_is_refused(location):
    with closing(Database(location)) as database, database.writing() as transaction:
        transaction.connection.exec_driver_sql("UPDATE alembic_version SET version_num = '99'")
    with pytest.raises(parfocal.Unavailable, match="later Parfocal"):
        Database(location)


def test_writers_take_turns_and_a_reader_sees_one_moment(location):
    def add_one(database):
        with database.writing() as transaction:
            transaction.set_setting("n", str(int(transaction.setting("n") or 0) + 1))

    with closing(Database(location)) as first, closing(Database(location)) as second:
        with first.reading() as reader, ThreadPoolExecutor(4) as pool:
            assert reader.setting("n") is None
            list(pool.map(add_one, [first, second] * 20))
            assert reader.setting("n") is None
        with second.reading() as reader:
            assert reader.setting("n") == "40"


def test_any_text_comes_back_whole_and_is_searched_as_text(embedded, location, smear_file):
    odd = "100%_\\ 'Straße' 名"
    with parfocal.connect(**embedded, database_url=location) as lab:
        lab.add_case(odd), lab.add_case("100 other"), lab.add_slide(smear_file, odd, case=odd)
        mark = lab.add_mark(odd, point=(1, 2), description=f"{odd}\0")
        assert lab.marks(odd) == [mark]
        for part in ("%_\\", "STRASSE", "名"):
            assert [row.case.accession for row in lab.find_cases(part).rows] == [odd]
        assert lab.find_cases("\0").total == len(lab.audit_trail(containing="\0").entries) == 0


def test_a_database_that_is_away_is_named_without_its_password():
    with pytest.raises(Outage, match=r"PostgreSQL at 127\.0\.0\.1:\d+") as error:
        Database(f"postgresql://parfocal:secret@127.0.0.1:{free_port()}/parfocal")
    assert "secret" not in str(error.value)


def test_case_records_says_that_it_needs_a_database(hospital):
    assert "PARFOCAL_DATABASE_URL" in run(hospital, "serve", "case-records", status=2)


def test_a_sweep_with_the_wrong_database_deletes_nothing(
    embedded, smear_file, tmp_path, monkeypatch
):
    monkeypatch.setattr("parfocal.images.volume.GRACE_S", -1)
    with parfocal.connect(**embedded) as lab:
        file = lab.file(lab.add_slide(smear_file).file)
    with parfocal.connect(**embedded, database_url=f"sqlite:///{tmp_path}/empty.sqlite") as lab:
        with pytest.raises(parfocal.Conflict, match="another database"):
            lab.sweep()
        assert file.exists() and "another database" in lab.overview().findings[0].what


def test_a_broad_search_gives_the_same_rows_without_counting_them_all(
    embedded, location, monkeypatch
):
    def found():
        finders = (lab.find_cases, lab.find_slides, lab.find_screens)
        searches = ("h-", "h-1", "smear", "1", "p")
        return [dict(find(text, limit=n)) for find in finders for text in searches for n in (1, 3)]

    with parfocal.connect(**embedded, database_url=location) as lab:
        fill_archive(lab, 30)
        counted = found()
        monkeypatch.setattr(worklist, "MOST_HITS", 5)
        for whole, cut in zip(counted, found(), strict=True):
            exact, total = cut.pop("total_is_exact"), cut.pop("total")
            assert total == whole["total"] if exact else 0 < total < whole["total"]
            assert all(whole[rows] == cut[rows] for rows in cut) and whole["total_is_exact"]
