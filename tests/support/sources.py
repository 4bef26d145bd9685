"""The user's own databases and bucket: real servers on loopback, or a file."""

import contextlib
import os
import shutil
import socket
import sqlite3
import subprocess
import time
from datetime import datetime
from urllib.parse import urlencode

import psycopg
import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from psycopg.conninfo import conninfo_to_dict

from .jobs import EXTRACT, job

S3_KEYS = {"access_key_id": "test-user", "secret_access_key": "a-bucket-secret"}
STORE = {"id": "store", "action": "Store the rows.", "strategy": "tool", "tool": "write_rows"}


def store(**args):
    return STORE | {"args": {"connection": "crm", "table": "topics", "source": "extract"} | args}


def ticket_job(*steps, sql="SELECT * FROM tickets ORDER BY id", approval="never", **more):
    inputs = {"notes": {"connection": "crm", "sql": sql, "key": "id"}}
    return job(0, *(steps or [EXTRACT]), inputs=inputs, tools={"write_rows": {"approval": approval}}) | more


class UserDatabase:
    def __init__(self, kind, url, connect):
        self.kind, self.url, self.connect = kind, url, connect
        self.settings = {"connections": {"crm": {"url": url}}}

    def sql(self, statement):
        """Names are quoted the standard way, also for MySQL."""
        with contextlib.closing(self.connect()) as conn:
            cursor = conn.cursor()
            cursor.execute(statement)
            return [tuple(row) for row in cursor.fetchall()] if cursor.description else None

    def add_tickets(self, numbers):
        self.sql("CREATE TABLE IF NOT EXISTS tickets (id int PRIMARY KEY, text text, email text)")
        rows = ", ".join(f"({n}, 'Ticket #{n}#{', and more' * 10}.', '{n}@fictional.example')" for n in numbers)
        self.sql(f"INSERT INTO tickets VALUES {rows}")

    def topics(self):
        return dict(self.sql('SELECT "key", about FROM topics'))


def sqlite_file(path):
    return UserDatabase("sqlite", f"sqlite:///{path}", lambda: sqlite3.connect(path, isolation_level=None))


def postgres_database(conninfo):
    url = "postgresql:///?" + urlencode(conninfo_to_dict(conninfo))
    return UserDatabase("postgresql", url, lambda: psycopg.connect(conninfo, autocommit=True))


def unused_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def certificate(folder, name):
    """A file with a key and a certificate for `localhost`, signed by itself."""
    key, subject = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string(f"CN={name}")
    builder = x509.CertificateBuilder(subject, subject, key.public_key(), 1, datetime(2000, 1, 1), datetime(2200, 1, 1))
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
    secret = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    (path := folder / f"{name}.pem").write_bytes(builder.sign(key, SHA256()).public_bytes(Encoding.PEM) + secret)
    return path


def _program(name):
    return shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin") or pytest.skip(f"{name} is not installed")


@contextlib.contextmanager
def _serving(command, is_ready, log, env=None):
    with log.open("wb") as out:
        server = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=out, stderr=out, env=env)
    try:
        while not is_ready():
            assert server.poll() is None, log.read_text()
            time.sleep(0.05)
        yield
    finally:
        server.kill()
        server.wait()


@contextlib.contextmanager
def mariadb(folder):
    """Gives a function that makes a database. The server listens only on a socket in the folder, and is at UTC-8."""
    import pymysql

    (data := folder / "data").mkdir()
    path, log = str(folder / "socket"), folder / "log"
    options = f"--no-defaults --datadir={data} --socket={path} --skip-networking --skip-grant-tables --user=root"
    certificate(folder, "server")
    options += f" --default-time-zone=-08:00 --ssl-cert={folder}/server.pem --ssl-key={folder}/server.pem"

    def connect(name=None):
        return pymysql.connect(unix_socket=path, user="root", database=name, autocommit=True, sql_mode="ANSI_QUOTES")

    def create(name):
        UserDatabase("mysql", "", connect).sql(f"CREATE DATABASE {name}")
        made = UserDatabase("mysql", f"mysql://root@localhost/{name}?unix_socket={path}", lambda: connect(name))
        made.certificate = folder / "server.pem"
        return made

    with _serving([_program("mariadbd"), *options.split()], lambda: "ready for conn" in log.read_text(), log):
        yield create


@contextlib.contextmanager
def minio(folder):
    """Gives the settings of a connection to its bucket, `files`."""
    import httpx2

    (folder / "data" / "files").mkdir(parents=True)
    address = f"127.0.0.1:{unused_port()}"
    env = {"MINIO_ROOT_USER": S3_KEYS["access_key_id"], "MINIO_ROOT_PASSWORD": S3_KEYS["secret_access_key"]}
    env |= {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "HOME": str(folder), "PATH": os.environ["PATH"]}

    def is_ready():
        with contextlib.suppress(httpx2.TransportError):
            return httpx2.get(f"http://{address}/minio/health/cluster", trust_env=False).is_success

    with _serving([_program("minio"), "server", "--address", address, folder / "data"], is_ready, folder / "log", env):
        yield {"url": "s3://files", "endpoint": f"http://{address}", "region": "us-east-1", **S3_KEYS}
