from servers.support import wait_until
from support.contracts import verifies

MAIL_FROM = "Acme Sign <webhooks@acme.test>"


def publish(tenant, number):
    tenant.publish("envelope.sent", {"envelopeId": f"env_{number}"})


def test_a_gone_endpoint_is_disabled_told_once_and_recovered_in_one_call(
    serve, store, smtp, https_receiver
):
    server = serve(*store, "--smtp-url", smtp.url, "--mail-from", MAIL_FROM, trust=smtp.root_pem)
    tenant = server.tenant("certyneo", notifyEmail="ops@tenant.test")
    webhook = tenant.subscribe(f"{https_receiver.url}?token=private-marker")
    path = f"/v1/webhooks/{webhook['id']}"
    https_receiver.answer(410)

    publish(tenant, 0)
    [email] = wait_until(lambda: smtp.emails, "the email")
    assert tenant.get(path)["isActive"] is False
    assert email["recipients"] == ["ops@tenant.test"]
    assert email["encrypted"] and email["signed_in"]
    assert f"POST {server.url}{path}/enable" in email["body"]
    assert "HTTP 410" in email["body"]
    assert "private-marker" not in str(email) + server.log()

    for number in range(1, 11):
        publish(tenant, number)
    reasons = [letter["reason"] for letter in tenant.wait_for_deliveries("dead", 11)]
    assert reasons == ["webhook_disabled"] * 10 + ["rejected"]
    assert len(https_receiver.requests) == 1

    https_receiver.answer(200)
    assert tenant.post(f"{path}/enable", replay=True)["isActive"] is True

    tenant.wait_for_deliveries("delivered", 11)
    replayed = https_receiver.requests[1:]
    ids = sorted(request.json()["data"]["envelopeId"] for request in replayed)
    assert ids == sorted(f"env_{number}" for number in range(11))
    assert all(verifies("certyneo", request, webhook["secret"]) for request in replayed)
    assert len(smtp.emails) == 1


def test_a_notice_waits_through_a_crash_and_arrives_in_the_tenants_language(
    serve, store, smtp, receiver, tmp_path
):
    data_dir = {"LACRE_DATA_DIR": str(tmp_path / "kept")}
    without_smtp = serve(*store, env=data_dir)
    tenant = without_smtp.tenant("certyneo", notifyEmail="ops@tenant.test", locale="es")
    tenant.subscribe(receiver.url)
    receiver.answer(404)
    publish(tenant, 0)
    tenant.wait_for_deliveries("dead")
    without_smtp.kill()

    flags = ["--smtp-url", smtp.url, "--mail-from", MAIL_FROM]
    serve(*store, *flags, env=data_dir, trust=smtp.root_pem)

    [email] = wait_until(lambda: smtp.emails, "the email")
    assert "Se ha desactivado tu webhook" in email["headers"]["subject"]
