"""Each limit is passed by far, on a server with too little memory to hold what it refuses."""

import json
import os
import select
import socket
from contextlib import ExitStack
from http.client import HTTPResponse

import pytest

from servers.support import wait_until
from support.receiver import Reply

MIB = 1 << 20
# Each core has a thread, whose stack counts too.
CAP = (192 + 2 * (os.cpu_count() or 1)) * MIB


@pytest.fixture
def tenant(request, serve, receiver):
    """A tenant of a capped server, which must still deliver once the test is over."""
    server = serve(*getattr(request, "param", []), memory=CAP)
    bystander = server.tenant()
    bystander.subscribe(receiver.url)

    yield server.tenant()

    bystander.publish("a.b", {"still": "working"})
    wait_until(lambda: any(b"still" in sent.body for sent in receiver.requests), "a delivery", 30)


def event(tenant, data):
    return f'{{"tenant":"{tenant.id}","environment":"live","type":"a.b","data":{data}}}'


def assert_refused(response, status, limit):
    assert response.status_code == status, response.text[:200]
    assert limit in response.json()["error"]


def post_until_answered(api, path, framing, piece):
    """Sends `piece` again and again, never ending the body. Gives the answer's status and JSON."""
    address = api.http.base_url
    head = f"POST {path} HTTP/1.1\r\nHost: lacre\r\nAuthorization: Bearer {api.key}\r\n"
    with socket.create_connection((address.host, address.port), timeout=20) as connection:
        connection.sendall(f"{head}{framing}\r\n\r\n".encode())
        sent = 0
        while not select.select([connection], [], [], 0)[0]:
            connection.sendall(piece)
            sent += len(piece)
            assert sent < CAP, "the server went on reading"
        response = HTTPResponse(connection)
        response.begin()
        return response.status, json.load(response)


@pytest.mark.parametrize(
    ("framing", "piece"),
    [
        (f"Content-Length: {1 << 40}", b" " * 0x10000),
        ("Transfer-Encoding: chunked", b"10000\r\n" + b" " * 0x10000 + b"\r\n"),
    ],
    ids=["announced", "chunked"],
)
def test_an_endless_body_is_refused_before_it_ends(tenant, framing, piece):
    for api, path, limit in [
        (tenant.platform, "/v1/events", MIB),
        (tenant.platform, "/v1/events/batch", 8 * MIB),
        (tenant, "/v1/webhooks", MIB // 2),
    ]:
        status, answer = post_until_answered(api, path, framing, piece)

        assert (status, answer["code"]) == (413, "too_large")
        assert f"{limit} bytes" in answer["error"]


def test_data_and_batches_far_past_their_limits_are_refused(tenant):
    def batch(*events):
        content = f'{{"events":[{",".join(events)}]}}'
        return tenant.platform.http.post("/v1/events/batch", content=content)

    wide = '{"a":"' + "x" * (7 * MIB) + '"}'
    deep = '{"a":' + "[" * 400_000 + "]" * 400_000 + "}"

    assert_refused(batch(event(tenant, wide)), 413, f"{MIB} bytes")
    assert_refused(batch(event(tenant, deep)), 422, "64 deep")
    assert_refused(batch(*[event(tenant, "{}")] * 100_000), 413, "1000 events")
    assert tenant.get("/v1/events")["data"] == []


def test_urls_and_webhooks_far_past_their_limits_are_refused(tenant, receiver):
    long = tenant.http.post("/v1/webhooks", json={"url": receiver.url + "a" * 400_000})
    assert_refused(long, 400, "4096 characters")

    # With the platform's key, which has no rate limit to meet first.
    scope = {"Lacre-Tenant": tenant.id, "Lacre-Environment": "live"}
    responses = [
        tenant.platform.http.post("/v1/webhooks", json={"url": receiver.url}, headers=scope)
        for _ in range(200)
    ]

    assert {response.status_code for response in responses[:100]} == {201}
    for response in responses[100:]:
        assert_refused(response, 409, "limit of 100")


def test_a_response_larger_than_the_memory_is_cut(tenant, receiver):
    webhook = tenant.subscribe(receiver.url)
    huge = Reply(body=b"x" * (CAP + MIB))
    receiver.answer(huge, huge, 200)

    tested = tenant.post(f"/v1/webhooks/{webhook['id']}/test")
    tenant.publish("a.b", {})

    assert len(tested["response"]["body"]) == 64 << 10
    [delivery] = tenant.wait_for_deliveries("delivered")
    [attempt] = tenant.get(f"/v1/deliveries/{delivery['id']}")["attempts"]
    assert len(attempt["responseBody"]) == 4 << 10


@pytest.mark.parametrize(
    ("tenant", "action", "limit"),
    [
        ([], "test", "30 test sends a minute"),
        # Lowered, so that even a busy machine can pass it.
        (["--max-requests-per-second", 2], "enable", "2 requests a second"),
    ],
    indirect=["tenant"],
    ids=["test sends", "requests"],
)
def test_a_flood_with_one_tenant_key_is_refused(tenant, receiver, action, limit):
    path = f"/v1/webhooks/{tenant.subscribe(receiver.url)['id']}/{action}"

    responses = [tenant.http.post(path) for _ in range(100)]

    refusals = [response for response in responses if response.status_code != 200]
    assert refusals
    for refusal in refusals:
        assert_refused(refusal, 429, limit)
        assert int(refusal.headers["Retry-After"]) >= 1


def open_with_head(stack, api, head):
    """A connection that has sent `head` with the key, and takes in almost nothing."""
    address = api.http.base_url
    connection = stack.enter_context(socket.socket())
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    connection.settimeout(30)
    connection.connect((address.host, address.port))
    head += f"Host: lacre\r\nAuthorization: Bearer {api.key}\r\n\r\n"
    connection.sendall(head.encode())
    return connection


def test_answers_that_are_never_read_do_not_use_up_the_memory(tenant):
    for _ in range(9):
        tenant.publish("a.b", {"a": "x" * 1_000_000})

    with ExitStack() as stack:
        for _ in range(2 * CAP // (8 * MIB)):
            connection = open_with_head(stack, tenant, "GET /v1/events HTTP/1.1\r\n")
            assert connection.recv(12, socket.MSG_WAITALL)[9:] in (b"200", b"429", b"503")

        assert tenant.platform.get("/readyz") == {"success": True}


def test_one_tenants_unfinished_bodies_leave_room_for_anothers(serve, receiver):
    server = serve()
    slow, other = server.tenant(), server.tenant()
    head = f"POST /v1/webhooks HTTP/1.1\r\nContent-Length: {MIB // 2}\r\n"

    with ExitStack() as stack:
        connections = [open_with_head(stack, slow, head) for _ in range(40)]
        for connection in connections:
            connection.sendall(b" " * 40_000)
        # The first refusal shows that the tenant holds all that it can.
        refused, _, _ = select.select(connections, [], [], 20)
        assert refused

        padded = json.dumps({"url": receiver.url}) + " " * 100_000
        assert other.http.post("/v1/webhooks", content=padded).status_code == 201
