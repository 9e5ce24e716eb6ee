"""Every form acts once and shows its one result, with no help from a script."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from browsing import Visitor, dead_letters, follow, unfold
from playwright.sync_api import expect
from slow_link import SlowLink

from support.api import Api
from support.contracts import verifies


@pytest.fixture
def hurried(serve, store, new_page):
    """A server, a page without scripts, and the slow link between them."""
    server = serve(*store)
    with closing(SlowLink(server)) as link:
        yield server, new_page(java_script_enabled=False), link


def actions(server):
    return [entry["action"] for entry in server.api.get("/v1/audit-log", limit=250)["data"]]


def test_a_double_click_in_the_portal_acts_once(hurried, receiver):
    server, page, link = hurried
    tenant = server.tenant("standard-webhooks")
    page.goto(tenant.portal_link().replace(server.url, link.url))
    before, status = actions(server), page.get_by_role("status")

    follow(page, "Add a webhook")
    page.get_by_label("Endpoint URL").fill(receiver.url)
    link.double_click(page, "Create webhook")
    secrets = [page.locator(".secret pre").text_content()]
    [webhook] = tenant.get("/v1/webhooks")["data"]
    follow(page, "I have saved it")
    unfold(page, "Rotate the secret")
    link.double_click(page, "Rotate now")
    secrets.append(page.locator(".secret pre").text_content())
    follow(page, "I have saved it")
    link.double_click(page, "Test")
    [tested] = receiver.requests
    assert page.locator("#request pre").text_content() == tested.body.decode()
    assert all(verifies("standard-webhooks", tested, secret) for secret in secrets)

    follow(page, "Back to the webhook")
    follow(page, "Edit")
    page.get_by_label("Description").fill("Billing")
    link.double_click(page, "Save")
    expect(status).to_have_text("Saved.")
    unfold(page, "Disable")
    link.double_click(page, "Disable webhook")
    for number in range(4):
        tenant.publish("a.b", {"n": number})
    unfold(page, "Enable without replaying")
    link.double_click(page, "Enable webhook")

    follow(page, "Failures")
    link.double_click(page, "Replay")
    expect(status).to_have_text("1 delivery is being sent again.")
    follow(page, "a.b")
    unfold(page, "Dismiss")
    link.double_click(page, "Dismiss delivery")
    expect(status).to_contain_text("dismissed")
    page.get_by_text("Replay a time range").click()
    link.double_click(page, "Replay all in range")
    expect(status).to_have_text("2 deliveries are being sent again.")
    tenant.wait_for_deliveries("delivered", 3)
    assert sorted(request.json()["data"]["n"] for request in receiver.requests[1:]) == [0, 1, 3]

    follow(page, "Webhooks")
    follow(page, webhook["url"])
    unfold(page, "Delete")
    link.double_click(page, "Delete webhook")
    expect(status).to_contain_text("deleted")
    link.double_click(page, "Sign out")
    expect(page.get_by_role("heading")).to_have_text("You have signed out.")
    made = actions(server)[: -len(before)]
    assert len(made) == len(set(made)) == 9, made


def test_a_double_click_in_the_console_acts_once(hurried, receiver):
    server, page, link = hurried
    gone = server.tenant("certyneo")
    gone.subscribe(receiver.url)
    receiver.answer(410, 200)
    gone.publish("envelope.sent", {"envelopeId": "1"})
    gone.wait_for_deliveries("dead")
    page.goto(link.url)
    page.get_by_label("Platform key").fill(server.api.key)
    link.double_click(page, "Sign in")
    before, status = actions(server), page.get_by_role("status")

    page.get_by_label("From (UTC)").fill("2020-01-01T00:00")
    link.double_click(page, "Recover")
    expect(status).to_have_text("Dead letters to be sent again: 1. Webhooks re-enabled: 1.")
    link.double_click(page, "Pause sending")
    link.double_click(page, "Resume sending")

    follow(page, "Keys")
    page.get_by_label("Name of a new key").fill("deputy")
    page.get_by_label("Access").select_option("admin")
    link.double_click(page, "Create key")
    deputy = Api(server.url, page.locator(".secret pre").text_content())
    assert len(deputy.get("/v1/platform-keys")["data"]) == 2
    follow(page, "I have saved it")
    page.locator("summary").first.click()
    link.double_click(page, "Revoke now")
    expect(status).to_contain_text("revoked")

    follow(page, "Tenants")
    unfold(page, "Add a tenant")
    page.get_by_label("ID", exact=True).fill("acme")
    link.double_click(page, "Create tenant")
    expect(status).to_contain_text("created")
    link.double_click(page, "Open live portal")
    expect(page.get_by_text("No webhooks yet")).to_be_visible()
    page.goto(f"{link.url}/console/tenants/acme")
    unfold(page, "Delete")
    page.get_by_label("to confirm").fill("acme")
    link.double_click(page, "Delete tenant")
    expect(status).to_contain_text("deleted")
    link.double_click(page, "Sign out")
    expect(status).to_have_text("You have signed out.")
    made = actions(server)[: -len(before)]
    assert len(made) == len(set(made)) == 9, made


def test_a_double_click_on_revoking_the_key_in_use_shows_no_error(hurried):
    server, page, link = hurried
    own = server.api.post("/v1/platform-keys", name="mine", scope="admin")
    page.goto(f"{link.url}/console/keys")
    page.get_by_label("Platform key").fill(own["key"])
    page.get_by_role("button", name="Sign in").click()
    unfold(page.get_by_role("row").filter(has_text="mine"), "Revoke")

    link.double_click(page, "Revoke now")

    expect(page.get_by_role("status")).to_contain_text("signed out")
    expect(page.get_by_role("alert")).to_have_count(0)
    assert len(server.api.get("/v1/platform-keys")["data"]) == 1


def test_copies_of_a_form_that_arrive_together_act_once(serve, store, receiver):
    tenant = serve(*store).tenant("certyneo")
    webhook, [letter] = dead_letters(tenant, receiver, 1)
    visitor = Visitor(tenant.portal_link())

    def together(path, **form):
        with ThreadPoolExecutor(4) as pool:
            form["once"] = "one-page"
            return list(pool.map(lambda _: visitor.post(path, form), range(4)))

    replays = together("/failures/replay", only=letter)
    assert len({answer.headers["location"] for answer in replays}) == 1
    tenant.wait_for_deliveries("delivered")
    tests = together(f"/webhooks/{webhook['id']}/test")
    _, tested = receiver.requests
    assert all(tested.headers["X-Certyneo-Signature"] in answer.text for answer in tests)
