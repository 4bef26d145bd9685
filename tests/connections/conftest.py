import itertools

import pytest

from support.sources import mariadb, postgres_database, sqlite_file

_numbers = itertools.count()


@pytest.fixture(scope="session")
def new_mysql_database(tmp_path_factory):
    with mariadb(tmp_path_factory.mktemp("maria")) as create:
        yield create


@pytest.fixture
def crm(request, tmp_path):
    """The user's database: SQLite, unless the test is parametrized with another kind."""
    match getattr(request, "param", "sqlite"):
        case "postgresql":
            return postgres_database(request.getfixturevalue("new_database")("template1"))
        case "mysql":
            return request.getfixturevalue("new_mysql_database")(f"crm_{next(_numbers)}")
    return sqlite_file(tmp_path / "crm.db")
