"""The operator's work in the console."""

import base64
import re

import httpx
from browsing import Visitor, follow, press, publish, sign_in, unfold
from playwright.sync_api import expect

from servers.support import wait_until
from support.api import Api

LOGO = b'<svg xmlns="http://www.w3.org/2000/svg" width="40" height="20"/>'


def test_only_an_admin_or_read_key_signs_in(serve, page):
    server = serve()
    publisher = server.api.post("/v1/platform-keys", name="backend", scope="publish")["key"]
    page.goto(server.url)
    refusals = [("wrong", "not valid"), (publisher, "scope admin"), (server.tenant().key, "admin")]
    for key, said in refusals:
        page.get_by_label("Platform key").fill(key)
        press(page, "Sign in")
        expect(page.get_by_role("alert")).to_contain_text(said)
    sign_in(page, server)
    follow(page, "Español")
    press(page, "Cerrar sesión")
    page.goto(f"{server.url}/console/tenants")
    expect(page.get_by_label("Clave de plataforma")).to_be_visible()


def test_a_read_key_looks_and_changes_nothing(serve, page, receiver):
    server = serve()
    tenant = server.tenant()
    webhook = tenant.subscribe(receiver.url)
    key = server.api.post("/v1/platform-keys", name="support", scope="read")["key"]
    console = Visitor.operator(server, key)
    assert console.post("/overview/pause", {"paused": "true"}).status_code == 403
    assert console.post("/keys", {"keyName": "mine", "scope": "admin"}).status_code == 403

    sign_in(page, server, key)
    follow(page, "Tenants")
    follow(page, tenant.id)
    press(page, "Open live portal")
    follow(page, receiver.url)
    expect(page.get_by_role("button")).to_have_text(["Sign out"])
    form = {"csrf": page.locator("[name=csrf]").input_value()}
    assert page.request.post(f"{page.url}/delete", form=form).status == 403
    assert tenant.get(f"/v1/webhooks/{webhook['id']}")["isActive"]


def test_the_operator_sees_an_outage_pauses_and_recovers(serve, store, page, receiver):
    server = serve(*store)
    tenant = server.tenant("certyneo", notifyEmail="ops@tenant.test")
    tenant.subscribe(receiver.url)
    receiver.answer(404, 200)
    publish(tenant)
    wait_until(lambda: server.api.get("/v1/throughput")["total"]["failed"] == 1, "the counts")
    [node] = server.api.get("/v1/nodes")["data"]
    assert server.api.get("/v1/failing-webhooks")["data"][0]["disabledReason"] == "endpoint_gone"
    assert server.api.get("/v1/notices")["data"][0]["tenant"] == tenant.id

    sign_in(page, server)
    expect(page.locator("#nodes")).to_contain_text(node["name"])
    expect(page.get_by_role("img", name="0 succeeded, 1 failed")).to_be_visible()
    follow(page, "Failing")
    expect(page.locator("tbody")).to_contain_text(receiver.url)
    follow(page, "Notices")
    expect(page.locator("tbody")).to_contain_text("No mail server")

    follow(page, "Overview")
    press(page, "Pause sending")
    page.get_by_label("From (UTC)").fill("2020-01-01T00:00")
    press(page, "Recover")
    expect(page.get_by_role("status")).to_contain_text("re-enabled: 1")
    publish(tenant)
    tenant.wait_for_deliveries("pending", 2)
    page.reload()
    expect(page.locator(".tiles")).to_contain_text("The oldest became due")
    press(page, "Resume sending")
    tenant.wait_for_deliveries("delivered", 2)
    follow(page, "Audit log")
    expect(page.locator("tbody tr").first).to_contain_text(re.compile("resume.*console", re.DOTALL))


def test_a_tenant_and_its_keys_are_managed(serve, page):
    server = serve()
    sign_in(page, server)
    follow(page, "Tenants")
    unfold(page, "Add a tenant")
    page.get_by_label("ID", exact=True).fill("acme|1")
    page.get_by_label("Contract").select_option("firmalo")
    press(page, "Create tenant")
    page.get_by_label("Name", exact=True).fill("Acme")
    press(page, "Save")
    press(page, "Create key")
    tenant = Api(server.url, page.locator(".secret pre").text_content())
    assert tenant.key.startswith("sk_test_")
    assert [tenant.get("/v1/account")[f] for f in ("name", "contract")] == ["Acme", "firmalo"]

    follow(page, "Tenants")
    page.get_by_role("searchbox").fill("acme|1")
    press(page, "Find")
    unfold(page, "Revoke")
    press(page, "Revoke now")
    expect(page.get_by_role("status")).to_contain_text("revoked")
    assert tenant.http.get("/v1/account").status_code == 401

    for typed, said in [("acme", "nothing was deleted"), ("acme|1", "No tenants yet")]:
        page.goto(f"{server.url}/console/tenants?q=acme|1")
        unfold(page, "Delete")
        page.get_by_label("to confirm").fill(typed)
        press(page, "Delete tenant")
        expect(page.get_by_role("main")).to_contain_text(said)


def test_the_platforms_name_logo_and_colour_reach_the_portal(serve, page):
    server = serve()
    sign_in(page, server)
    follow(page, "Branding")
    page.get_by_label("Name").fill("Acme Sign")
    page.get_by_label("Colour").fill("#FFE000")
    logo = {"name": "logo.svg", "mimeType": "image/svg+xml", "buffer": LOGO}
    page.get_by_label("Logo", exact=True).set_input_files(logo)
    expect(page.get_by_label("data URL")).not_to_have_value("")
    press(page, "Save")
    expect(page.get_by_role("status")).to_have_text("Saved.")

    page.goto(server.tenant().portal_link())
    expect(page.locator(".brand")).to_have_text("Acme Sign")
    expect(page.locator(".brand img")).to_have_js_property("naturalWidth", 40)
    expect(page.locator(".primary")).to_have_css("background-color", "rgb(255, 224, 0)")
    expect(page.locator(".primary")).to_have_css("color", "rgb(0, 0, 0)")
    served = httpx.get(
        server.url + page.locator(".brand img").get_attribute("src"), trust_env=False
    )
    assert "sandbox" in served.headers["content-security-policy"]


def test_unusable_branding_is_refused_by_field(serve):
    api = serve().api
    before = api.get("/v1/branding")
    too_large = base64.b64encode(LOGO + b" " * (100 << 10)).decode()
    refused = {
        "name": [" ", "two\nlines", "x" * 61],
        "color": ["red", "#12345", "#12345g"],
        "logo": [
            "https://example.test/logo.png",
            "data:text/html;base64,PHA+",
            "data:image/png;base64,PHA+",
            f"data:image/svg+xml;base64,{too_large}",
        ],
        "frameOrigins": [
            [origin]
            for origin in ["*", "https://*.a.test", "https://a.test/app", "https://a.test;sandbox"]
        ],
    }
    for field, values in refused.items():
        for value in values:
            answer = api.http.patch("/v1/branding", json={field: value})
            assert answer.status_code == 422 and field in answer.json()["error"], answer.text
    assert api.get("/v1/branding") == before
    saved = api.patch("/v1/branding", frameOrigins=["HTTPS://App.Test/"])
    assert saved == {**before, "frameOrigins": ["https://app.test"]}
