import pytest

from support.contracts import EVENTS, verifies

BODY_KEYS = {
    "firmalo": ["id", "type", "version", "occurredAt", "data"],
    "certyneo": ["id", "event", "data", "timestamp"],
    "standard-webhooks": ["type", "timestamp", "data"],
}
DELIVERY_ID_HEADER = {
    "firmalo": "X-Signature-Webhook-Id",
    "certyneo": "X-Certyneo-Delivery-Id",
    "standard-webhooks": "webhook-id",
}


@pytest.mark.parametrize("contract", EVENTS)
def test_an_event_arrives_signed_over_https(serve, store, https_receiver, contract):
    tenant = serve(*store).tenant(contract)
    secret = tenant.subscribe(https_receiver.url)["secret"]
    type, data = EVENTS[contract]

    accepted = tenant.publish(type, data, occurredAt="2026-11-11T15:30:00-03:00")

    [request] = https_receiver.wait_for()
    assert verifies(contract, request, secret)
    assert not verifies(contract, request.tampered(), secret)
    body = request.json()
    assert list(body) == BODY_KEYS[contract]
    assert body["data"] == (data | {"sandbox": False} if contract == "certyneo" else data)
    assert body.get("occurredAt", body.get("timestamp")) == "2026-11-11T18:30:00.000Z"
    assert request.headers["Content-Type"] == "application/json"
    assert request.headers[DELIVERY_ID_HEADER[contract]] == accepted["deliveries"][0]["id"]
    [delivery] = tenant.wait_for_deliveries("delivered")
    assert tenant.get(f"/v1/deliveries/{delivery['id']}")["body"] == request.body.decode()


def test_a_retry_carries_the_same_bytes_after_the_server_is_killed(serve, store, receiver):
    data = '{"z":9007199254740993, "a":1.10,"m":-0,"s":"ñ\\u00f1<&>\\/\\u0000"}'
    server = serve(*store)
    tenant = server.tenant()
    secret = tenant.subscribe(receiver.url)["secret"]
    receiver.answer(500, 200)
    event = f'{{"tenant":"{tenant.id}","environment":"live","type":"a.b","data":{data}}}'
    headers = {"Content-Type": "application/json"}
    server.api.call("POST", "/v1/events", content=event, headers=headers)
    receiver.wait_for()

    server.kill()
    server.start()

    first, second = receiver.wait_for(2)
    assert data.encode() in first.body
    assert second.body == first.body
    assert second.headers["webhook-id"] == first.headers["webhook-id"]
    assert verifies("standard-webhooks", second, secret)
