"""An incident from the first failure to the proof of what was sent, and times in the reader's zone."""

import csv
import re
from contextlib import closing
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from browsing import dead_letters, enter, follow, press, publish, sign_in
from playwright.sync_api import expect
from slow_link import SlowLink

from servers.support import wait_until
from support.receiver import Receiver

CONTRACT = """
name = "prompt"
extends = "certyneo"
delivery.retry_delays = ["1s", "1h"]
notices.failing_after = "2s"
"""


def test_an_outage_is_told_found_and_recovered_in_one_action(
    serve, store, smtp, new_page, receiver, tmp_path
):
    (contract := tmp_path / "prompt.toml").write_text(CONTRACT)
    mail = ["--smtp-url", smtp.url, "--mail-from", "notices@platform.test"]
    server = serve(*store, *mail, "--contract", contract, trust=smtp.root_pem)
    tenant = server.tenant("prompt", notifyEmail="ops@tenant.test", locale="es")
    webhook = tenant.subscribe(receiver.url)
    publish(tenant, subject="before")
    tenant.wait_for_deliveries("delivered")
    receiver.answer(400, 503)
    missed = [publish(tenant, number, subject=f"doc {number}") for number in range(4)]
    receiver.wait_for(8)
    [email] = wait_until(lambda: smtp.emails, "the email")
    assert "está fallando" in email["headers"]["subject"]

    support = new_page()
    sign_in(support, server)
    support.get_by_role("searchbox", name="ID, subject, tag or tenant").fill("doc 3")
    support.keyboard.press("Enter")
    support.get_by_role("button", name="Open:").click()
    expect(support.get_by_role("heading", level=1)).to_have_text("doc 3")
    attempt = re.compile(f"HTTP 503.*{re.escape(receiver.url)} · 127.0.0.1", re.DOTALL)
    expect(support.get_by_role("listitem")).to_have_text([attempt] * 2)

    owner = new_page(viewport={"width": 360, "height": 640})
    with closing(Receiver()) as mended, closing(SlowLink(server)) as link:
        owner.goto(tenant.portal_link().replace(server.url, link.url))
        owner.goto(f"{owner.url}/{webhook['id']}/edit")
        owner.locator("#url").fill(mended.url)
        press(owner, "Guardar")
        link.double_click(owner, "Enviar lo que no recibió")
        tenant.wait_for_deliveries("delivered", 5)
        owner.go_back()
        with owner.expect_navigation():
            press(owner, "Enviar lo que no recibió")
        expect(owner.get_by_text("0 de 0")).to_be_visible()
        assert sorted(request.json()["id"] for request in mended.requests) == sorted(missed)

    with support.expect_download() as download:
        follow(support, "Descargar en CSV")
    with open(download.value.path(), encoding="utf-8-sig", newline="") as file:
        rows = [(row["url"], row["trigger"]) for row in csv.DictReader(file)]
    assert rows == [(receiver.url, "scheduled")] * 2 + [(mended.url, "manual")]
    assert len(smtp.emails) == 1


def test_the_console_leads_to_whose_dead_letters_and_failures_they_are(
    serve, store, page, receiver
):
    server = serve(*store)
    tenant = server.tenant("certyneo")
    webhook, _ = dead_letters(tenant, receiver, 2)
    receiver.answer(422)
    publish(tenant)
    tenant.wait_for_deliveries("dead", 3)
    sign_in(page, server)

    follow(page, "Whose they are")
    expect(page.get_by_role("row").last).to_contain_text(re.compile(f"{tenant.id}.*3", re.DOTALL))
    page.get_by_role("button", name="Open:").click()
    expect(page.get_by_role("link", name="envelope.sent")).to_have_count(3)
    page.go_back()
    follow(page, "Failing")
    expect(page.get_by_text("Last error: HTTP 422")).to_be_visible()
    page.get_by_role("button", name="Open portal").click()
    page.wait_for_url(f"**/webhooks/{webhook['id']}")


def test_times_are_shown_and_typed_in_the_readers_zone(serve, new_page):
    server, zone = serve(), "America/Santiago"
    tenant, page = server.tenant("certyneo"), new_page(timezone_id=zone)
    event = tenant.publish("envelope.sent", {"envelopeId": "env_1"})
    created_at = tenant.get(f"/v1/events/{event['id']}")["createdAt"]
    local = datetime.fromisoformat(created_at).astimezone(ZoneInfo(zone))
    enter(page, tenant, "/events")
    expect(page.locator("time")).to_have_text(f"{local:%Y-%m-%d %H:%M:%S}")
    expect(page.get_by_text("It matched no webhook")).to_be_visible()

    since, typed = page.get_by_label(f"From ({zone})"), []
    for minutes, count in [(0, 1), (1, 0)]:
        typed.append(f"{local + timedelta(minutes=minutes):%Y-%m-%dT%H:%M}")
        since.fill(typed[-1])
        with page.expect_navigation():
            press(page, "Search")
        expect(page.locator("time")).to_have_count(count)
        expect(since).to_have_value(typed[-1])
    page.go_back()
    assert since.input_value() in typed

    sign_in(page, server)
    follow(page, "Tenants")
    expect(page.get_by_text(f"Times are in {zone}.")).to_be_visible()
    expect(page.locator("time")).to_contain_text(f"{local:%Y-%m-%d}")
