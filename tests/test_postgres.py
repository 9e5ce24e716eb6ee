from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import urlsplit

import pytest

from servers.pgbouncer import PgBouncer
from servers.postgres import PASSWORD, Postgres
from servers.support import wait_until
from support.lossy_link import LossyLink
from support.server import StartFailed
from support.stalling_link import StallingLink


@pytest.fixture(scope="module")
def tls_postgres():
    with closing(Postgres(tls=True)) as server:
        yield server


def test_it_runs_on_a_database_that_takes_only_tls(serve, tls_postgres, receiver):
    url = f"{tls_postgres.new_database()}?sslmode=verify-full"
    tenant = serve("--database-url", url, trust=tls_postgres.root_pem).tenant()
    tenant.subscribe(receiver.url)
    tenant.publish("a.b", {"n": 1})
    assert receiver.wait_for()[0].json()["data"] == {"n": 1}


def test_an_untrusted_database_stops_the_start(serve, tls_postgres):
    with pytest.raises(StartFailed, match="certificate") as failure:
        serve("--database-url", f"{tls_postgres.new_database()}?sslmode=verify-full")
    assert PASSWORD not in str(failure.value)


def test_required_tls_is_not_given_up(serve, postgres):
    with pytest.raises(StartFailed, match="TLS"):
        serve("--database-url", f"{postgres.new_database()}?sslmode=require")


@pytest.mark.parametrize("mode", ["session", "transaction"])
def test_two_nodes_work_through_pgbouncer(serve, postgres, receiver, mode):
    with closing(PgBouncer(postgres, mode)) as pooler:
        if mode == "transaction" and pooler.version < (1, 24):
            # Older versions lose prepared statements between transactions, unless told otherwise.
            with pytest.raises(StartFailed, match="prepared statement"):
                for _ in range(2):
                    serve("--database-url", pooler.url)
            return
        nodes = [serve("--database-url", pooler.url) for _ in range(2)]
        tenant = nodes[0].tenant("certyneo")
        path = f"/v1/webhooks/{tenant.subscribe(receiver.url)['id']}"
        event = {"tenant": tenant.id, "environment": "live", "type": "envelope.sent"}

        def publish(number):
            data = {"envelopeId": str(number)}
            nodes[number % 2].api.post("/v1/events", **event, data=data, idempotencyKey=str(number))

        with ThreadPoolExecutor(8) as pool:
            list(pool.map(publish, range(100)))
            tenant.wait_for_deliveries("delivered", 100)
            tenant.post(f"{path}/disable")
            list(pool.map(publish, range(50, 150)))
        tenant.post(f"{path}/enable", replay=True)

        tenant.wait_for_deliveries("delivered", 150)
        arrived = sorted(int(request.json()["data"]["envelopeId"]) for request in receiver.requests)
        assert arrived == list(range(150))


def test_statement_pooling_stops_the_start(serve, postgres):
    with (
        closing(PgBouncer(postgres, "statement")) as pooler,
        pytest.raises(StartFailed, match="statement pooling"),
    ):
        serve("--database-url", pooler.url)


def test_a_commit_whose_answer_is_lost_is_not_settled_twice(serve, postgres, receiver, tmp_path):
    contract = tmp_path / "prompt.toml"
    contract.write_text(
        'name = "prompt"\nextends = "standard-webhooks"\n[delivery]\nretry_delays = ["1ms"]\n'
    )
    url = postgres.new_database()
    port = urlsplit(url).port
    with closing(LossyLink(port, b"HTTP 500")) as link:
        url = url.replace(f":{port}/", f":{link.port}/")
        tenant = serve("--database-url", url, "--contract", contract).tenant("prompt")
        tenant.subscribe(receiver.url)
        receiver.answer(500, 200)
        tenant.publish("a.b", {})
        assert link.broken.wait(30)

        receiver.wait_for(2)
        (delivery,) = tenant.wait_for_deliveries("delivered")
        attempts = tenant.get(f"/v1/deliveries/{delivery['id']}")["attempts"]
        assert [attempt["status"] for attempt in attempts] == [500, 200]


def test_a_node_frozen_while_reading_a_large_result_holds_up_no_other(serve, postgres, receiver):
    url = postgres.new_database()
    port = urlsplit(url).port
    front = serve("--database-url", url, "--role", "api")
    tenant = front.tenant()
    tenant.subscribe(receiver.url)
    # More than the kernel buffers, so PostgreSQL is left writing and not idle.
    for _ in range(9):
        tenant.publish("a.b", {"a": "x" * 1_000_000})

    with closing(StallingLink(port)) as link:
        serve("--database-url", url.replace(f":{port}/", f":{link.port}/"), "--role", "worker")
        assert link.stalled.wait(30)

        # A change waits for every transaction of a delivery loop, the frozen node's included.
        wait_until(lambda: front.api.http.post("/v1/resume").is_success, "a change", 30)
