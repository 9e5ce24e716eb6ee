"""Fixtures for tests that drive the lacre binary from outside. Everything stays on loopback."""

import ssl
from contextlib import closing

import pytest
import trustme

from servers.postgres import Postgres
from servers.s3 import S3
from servers.smtp import Smtp
from support.receiver import Receiver
from support.server import Server


@pytest.fixture(scope="session")
def postgres():
    with closing(Postgres()) as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def store(request):
    """The flags for an empty store: `serve(*store)` runs a test on both databases."""
    if request.param == "sqlite":
        return []
    return ["--database-url", request.getfixturevalue("postgres").new_database()]


@pytest.fixture(scope="session")
def authority():
    return trustme.CA()


@pytest.fixture
def serve(tmp_path, authority):
    """Starts `lacre serve` with more flags; on SQLite unless they say otherwise.

    Its webhooks may reach loopback. It trusts the test authority, and the PEM root `trust`.
    """
    servers = []

    def start(*flags, env=None, trust="", memory=None):
        name = f"lacre-{len(list(tmp_path.glob('lacre-*.pem')))}"
        roots = tmp_path / f"{name}.pem"
        roots.write_bytes(authority.cert_pem.bytes() + trust.encode())
        usual = ["--allow-network", "127.0.0.0/8", "--allow-http", "--ca-file", roots]
        every_flag = [str(flag) for flag in (*usual, *flags)]
        servers.append(Server(tmp_path / name, every_flag, env, memory))
        return servers[-1]

    yield start
    for server in servers:
        server.kill()
        print(server.log())  # Shown when the test has failed.


@pytest.fixture
def receiver():
    with closing(Receiver()) as plain:
        yield plain


@pytest.fixture
def https_receiver(authority):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    with closing(Receiver(tls)) as secure:
        yield secure


@pytest.fixture
def smtp():
    """Needs STARTTLS and a login: `serve("--smtp-url", smtp.url, trust=smtp.root_pem)`."""
    with closing(Smtp("starttls", login=True)) as server:
        yield server


@pytest.fixture(scope="session")
def s3():
    with closing(S3()) as server:
        yield server


@pytest.fixture
def aws(s3):
    """The environment variables that open the bucket."""
    return {
        "AWS_ACCESS_KEY_ID": s3.settings["access_key"],
        "AWS_SECRET_ACCESS_KEY": s3.settings["secret_key"],
    }


@pytest.fixture
def s3_flags(s3):
    return [f"--s3-{name}={s3.settings[name]}" for name in ("endpoint", "bucket", "region")]
