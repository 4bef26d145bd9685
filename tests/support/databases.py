"""Empty databases for tests.

Making a database and warming its sessions costs several times what a small run does. So one is emptied and used
again, with the pool's sessions, until a test changes its schema or its settings, or makes it large.
"""

import asyncio
import contextlib
import itertools
import time

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.pq import TransactionStatus
from psycopg_pool import AsyncConnectionPool

from perdure.core.store import database

TEMPLATE = "migrated"
MOST_GROWTH_BYTES = 4_000_000
_OF_THE_SCHEMA = ["alembic_version", "checkpoint_migrations", "schema_stamp", "store_migrations"]
_WATCH_SCHEMA = """CREATE SEQUENCE public.schema_changes;
    CREATE FUNCTION public.count_change() RETURNS event_trigger LANGUAGE plpgsql SECURITY DEFINER
        AS $$BEGIN
            IF tg_event = 'sql_drop' THEN
                PERFORM nextval('public.schema_changes') FROM pg_event_trigger_dropped_objects() WHERE NOT is_temporary;
            ELSE
                PERFORM nextval('public.schema_changes') FROM pg_event_trigger_ddl_commands()
                WHERE schema_name IS DISTINCT FROM 'pg_temp';
            END IF;
        END$$;
    CREATE EVENT TRIGGER count_change ON ddl_command_end EXECUTE FUNCTION public.count_change();
    CREATE EVENT TRIGGER count_drop ON sql_drop EXECUTE FUNCTION public.count_change()"""
_AS_MADE = """SELECT datallowconn AND datconnlimit < 0 AND NOT EXISTS (SELECT FROM pg_db_role_setting)
    AND NOT (SELECT is_called FROM public.schema_changes) AS as_made
    FROM pg_database WHERE datname = current_database()"""
_END_STRAYS = """SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database()
    AND backend_type = 'client backend' AND pid <> pg_backend_pid() AND application_name <> 'spare'"""
_SIZE = "SELECT sum(pg_relation_size(oid)) FROM pg_class WHERE relnamespace = 'perdure'::regnamespace OR relkind = 't'"

_spare = {}  # sessions, by the URL of a database that is used again


class Databases:
    """Of one server, which holds the template."""

    def __init__(self, url):
        self.url, self._numbers, self._reused = url, itertools.count(), None
        self.admin = psycopg.connect(url, autocommit=True)

    def create(self, template=TEMPLATE, name=None):
        name = name or f"test_{next(self._numbers)}"
        quickly = "STRATEGY file_copy" if self.admin.info.server_version >= 150000 else ""
        self.admin.execute(f"CREATE DATABASE {name} TEMPLATE {template} {quickly}")
        return make_conninfo(self.url, dbname=name)

    def drop(self, url):
        self.admin.execute(f"DROP DATABASE {conninfo_to_dict(url)['dbname']} WITH (FORCE)")

    @contextlib.contextmanager
    def lend(self):
        self._reused = self._reused or _Reused(self.create())
        try:
            yield self._reused.url
        finally:
            if not self._reused.empty():
                self._retire()

    def _retire(self):
        spent, self._reused = self._reused, None
        if spent:
            spent.close()
            self.drop(spent.url)

    def close(self):
        self._retire()
        self.admin.close()


class _Reused:
    def __init__(self, url):
        self.url, _spare[url] = url, []
        self._conn = conn = psycopg.connect(url, autocommit=True, options="-c session_replication_role=replica")
        conn.execute(_WATCH_SCHEMA)
        (self._first_size,) = conn.execute(_SIZE).fetchone()
        tables = "SELECT tablename FROM pg_tables WHERE schemaname = 'perdure' AND tablename <> ALL(%s)"
        restart = """SELECT setval(format('perdure.%I', sequencename), start_value, false)
            FROM pg_sequences WHERE schemaname = 'perdure'"""
        self._emptying = ";".join(
            [*(f'DELETE FROM perdure."{table}"' for (table,) in conn.execute(tables, [_OF_THE_SCHEMA])), restart]
        )
        self._stamp = self._read_stamp()

    def _read_stamp(self):
        return [self._conn.execute(f"SELECT * FROM perdure.{table}").fetchall() for table in _OF_THE_SCHEMA]

    def empty(self):
        """False if that would not make it as good as new."""
        conn = self._conn
        try:
            while conn.execute(_END_STRAYS).fetchall():
                time.sleep(0.002)
            grown = conn.execute(_SIZE).fetchone()[0] - self._first_size
            if grown > MOST_GROWTH_BYTES or not conn.execute(_AS_MADE).fetchone()[0]:
                return False
            conn.execute(self._emptying)
            return self._read_stamp() == self._stamp
        except psycopg.Error:
            return False

    def close(self):
        self._conn.close()
        for session in _spare.pop(self.url):
            session.pgconn.finish()


class _Session(psycopg.AsyncConnection):
    @classmethod
    async def connect(cls, url, **options):
        while _spare.get(url):
            self = _spare[url].pop()
            self.lock = asyncio.Lock()  # the last one may be bound to another test's loop
            try:
                await self.execute("RESET ALL")
                if (await (await self.execute(_AS_MADE)).fetchone())["as_made"]:
                    return self
            except psycopg.Error:
                pass
            except BaseException:
                self.pgconn.finish()
                raise
            self.pgconn.finish()
        self = await super().connect(url, **options)
        self.url = url
        return self

    async def close(self):
        if self.url in _spare and self.pgconn.transaction_status == TransactionStatus.IDLE:
            # Not awaited, so that a cancellation cannot leave it half done.
            self.pgconn.exec_(b"SET application_name = 'spare'; UNLISTEN *; SELECT pg_advisory_unlock_all()")
            _spare[self.url].append(self)
        else:
            await super().close()


class _Pool(AsyncConnectionPool):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, connection_class=_Session, **options)


def keep_sessions():
    """In this process. The processes that tests start connect as they always do."""
    database.AsyncConnectionPool = _Pool
