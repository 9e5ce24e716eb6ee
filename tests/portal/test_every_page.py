"""A tour of every page. With PORTAL_SCREENSHOTS set to a folder, it leaves a picture of each."""

import os
import tomllib
from urllib.parse import quote

import pytest
from browsing import Visitor, publish, sign_in

from servers.support import ROOT, wait_until
from support.contracts import EVENTS
from support.receiver import Reply

AXE = ROOT / "tests/node_modules/axe-core/axe.min.js"
MARKUP = '"></textarea></pre></title><mark>x</mark>'


def tour(page, server, receiver, locale, text):
    """Yields the name of each page once it is open. `text` goes wherever people can write."""
    tenant = server.tenant("certyneo", "test", locale=locale, name=text)

    def portal(*paths):
        for path in paths:
            page.goto(f"{server.url}/portal/{tenant.id}/test/{path}")
            yield path

    def submit(form):
        with page.expect_navigation():
            page.locator(form).first.evaluate("form => form.requestSubmit()")

    page.goto(tenant.portal_link())
    yield from (f"empty-{name}" for name in portal("webhooks", "events", "deliveries", "failures"))
    yield from portal("guide", "settings", "nowhere", "webhooks/new")
    page.locator("#url").fill("ftp://127.0.0.1/")
    page.locator("#description").fill(text)
    submit("main form")
    yield "refused-form"
    page.locator("#url").fill(receiver.url)
    submit("main form")
    yield "secret"

    [webhook] = tenant.get("/v1/webhooks")["data"]
    tenant.patch(f"/v1/webhooks/{webhook['id']}", rateLimit=100, headers={"X-Key": text})
    answer = Reply(422, text.encode(), {"X-Reason": text})
    receiver.answer(200, 200, 503, answer)
    for number in range(3):
        publish(tenant, number, subject=text)
        receiver.wait_for(number + 1)
    event = tenant.publish("envelope.sent", {"envelopeId": text}, subject=text, tags=[text])
    [failed] = event["deliveries"]
    wait_until(lambda: server.api.get("/v1/throughput")["total"]["failed"] == 2, "the counts")
    gone = tenant.subscribe(f"{receiver.url}?gone", events=["envelope.voided"])
    tenant.patch(
        f"/v1/webhooks/{webhook['id']}",
        events=["envelope.sent", "recipient.*"],
        tags=[text],
        description="",
    )
    receiver.answer(410, answer)
    tenant.publish("envelope.voided", {"envelopeId": "env_9"})
    tenant.wait_for_deliveries("dead", 2)
    job = tenant.post(f"/v1/webhooks/{webhook['id']}/replay", until="2020-01-01T00:00:00Z")["job"]

    yield from portal("webhooks", "events", "deliveries", "failures")
    for name, path in {
        "event": f"events/{event['id']}",
        "timeline": f"events/timeline?subject={quote(text)}",
        "no-match": f"deliveries?q={text}-none&type={text}",
        "delivery": f"deliveries/{failed['id']}",
        "disabled-webhook": f"webhooks/{gone['id']}",
        "replay": f"webhooks/{webhook['id']}/replay?include=dead&include=missing",
        "job": f"jobs/{job}",
        "edit": f"webhooks/{webhook['id']}/edit",
        "webhook": f"webhooks/{webhook['id']}",
    }.items():
        yield from (name for _ in portal(path))
    submit("form[action$=test]")
    yield "test"
    submit("form[action$=sign-out]")
    yield "signed-out"
    yield from ("expired" for _ in portal("webhooks"))

    page.goto(server.url)
    yield "console-sign-in"
    sign_in(page, server)
    lists = ["overview", "tenants", "failing", "dead-letters", "notices", "branding", "keys"]
    for path in [*lists, f"tenants/{tenant.id}"]:
        page.goto(f"{server.url}/console/{path}")
        yield f"console-{path}"
    page.locator("#keyName").fill(text)
    submit("form[action$=keys]")
    yield "console-new-key"
    page.goto(f"{server.url}/console/audit")
    yield "console-audit"
    page.goto(f"{server.url}/console/search?q={quote(text)}")
    yield "console-search"


@pytest.mark.parametrize(
    ("locale", "scheme", "width"),
    [("en", "light", 1200), ("es", "dark", 1200), ("es", "light", 360)],
)
def test_every_page_is_accessible_translated_and_fits(
    serve, new_page, receiver, locale, scheme, width
):
    page = new_page(locale=locale, color_scheme=scheme, viewport={"width": width, "height": 600})
    page.add_init_script(path=AXE)
    faults = []
    for name in tour(page, serve(), receiver, locale, "Example Ltd"):
        if folder := os.environ.get("PORTAL_SCREENSHOTS"):
            file = f"{folder}/{locale}-{scheme}-{width}/{name.replace('/', '-')}.png"
            page.screenshot(path=file, full_page=True)
        page.evaluate(
            "document.querySelectorAll('details:not([name])').forEach(d => d.open = true)"
        )
        for found in page.evaluate("axe.run({resultTypes: ['violations']})")["violations"]:
            faults.append((name, found["id"], found["nodes"][0]["html"]))
        if page.evaluate("document.documentElement.scrollWidth") > width:
            faults.append((name, "wider than the screen"))
        if "[missing text" in page.content() or page.get_attribute("html", "lang") != locale:
            faults.append((name, "not translated"))
    assert faults == []


def test_markup_stays_text_on_every_page(serve, page, receiver):
    server = serve()
    server.api.patch("/v1/branding", name=MARKUP)
    for name in tour(page, server, receiver, "en", MARKUP):
        assert page.locator("mark").count() == 0, name
        assert page.locator(".brand").text_content() == MARKUP, name
        if name in ("delivery", "test"):
            assert MARKUP in page.locator("pre").all_text_contents()


def test_every_contract_has_a_whole_guide_and_form_in_both_languages(serve):
    examples = sorted((ROOT / "examples/contracts").glob("*.toml"))
    server = serve(*(f"--contract={file}" for file in examples))
    for contract in [*EVENTS, *(tomllib.loads(file.read_text())["name"] for file in examples)]:
        for locale in ("en", "es"):
            visitor = Visitor(server.tenant(contract, locale=locale).portal_link())
            for answer in map(visitor.get, ["/guide", "/webhooks/new", "/deliveries"]):
                assert answer.status_code == 200 and "[missing text" not in answer.text, contract


def test_a_body_is_shown_as_it_was_sent(serve, page, receiver):
    data = r'{"z":9007199254740993, "a":1.10,"m":-0,"s":"ñ\u00f1<&>\/\u0000"}'
    server = serve()
    tenant = server.tenant()
    tenant.subscribe(receiver.url)
    event = f'{{"tenant":"{tenant.id}","environment":"live","type":"a.b","data":{data}}}'
    (delivery,) = server.api.call("POST", "/v1/events", content=event)["deliveries"]
    sent = receiver.wait_for()[0].body.decode()
    assert data in sent

    page.goto(tenant.portal_link())
    page.goto(f"{server.url}/portal/{tenant.id}/live/deliveries/{delivery['id']}")
    assert sent in page.locator("pre").all_text_contents()
