"""No English reaches a Spanish page, even in a browser that asks for English."""

import re
import sqlite3
from contextlib import closing

from browsing import enter, fault, follow, press, publish, sign_in, unfold
from playwright.sync_api import expect

from servers.smtp import Smtp
from servers.support import free_port, wait_until
from support.receiver import Reply

ENGLISH = re.compile(
    r"\b(the|is|are|not|cannot|must|of|to|by|in|it|key|user|invalid|refused|rejected|expired)\b",
    re.IGNORECASE,
)


def expect_spanish(page):
    """Names and bodies, which are in a fixed-width font, are in no language."""
    page.wait_for_load_state()
    text = page.evaluate("""() => {
        const copy = document.body.cloneNode(true);
        copy.querySelectorAll("code, pre, textarea, .headers").forEach(node => node.remove());
        return document.title + copy.textContent;
    }""")
    assert page.get_attribute("html", "lang") == "es"
    assert not ENGLISH.search(text) and "[missing" not in text, text


def test_each_refusal_names_its_own_cause_beside_its_field(serve, page, receiver):
    enter(page, serve().tenant("certyneo", locale="es"), "/webhooks/new")
    unfold(page, "Cabeceras personalizadas y control de flujo")
    for label, value, cause in [
        ("URL del endpoint", "https://user:pw@127.0.0.1/", "contraseña"),
        ("URL del endpoint", "https://exa mple/", "no está bien escrito"),
        ("URL del endpoint", "127.0.0.1/hook", "https://"),
        ("Descripción (opcional)", "x" * 1001, "1\u202f?000 caracteres"),
        ("Cabeceras personalizadas", "Host: a.test", "Host"),
        ("Cabeceras personalizadas", "X-Certyneo-Signature: 1", "X-Certyneo-Signature"),
        ("Cabeceras personalizadas", "sin dos puntos", "Nombre: valor"),
        ("Peticiones simultáneas", "-1", "1 a 1\u202f?000"),
        ("Peticiones por segundo", "mucho", "1 a 100\u202f?000"),
    ]:
        page.get_by_label("URL del endpoint").fill(receiver.url)
        page.evaluate("document.querySelectorAll('details').forEach(more => more.open = true)")
        page.get_by_label(label, exact=True).fill(value)
        with page.expect_navigation():
            press(page, "Crear webhook")
        expect(fault(page, label)).to_contain_text(re.compile(cause))
        expect_spanish(page)
        page.get_by_label(label, exact=True).fill("")


def test_the_causes_of_failures_are_in_spanish(serve, page, receiver):
    tenant = serve().tenant("certyneo", locale="es")
    path = f"/webhooks/{tenant.subscribe(f'http://127.0.0.1:{free_port()}/')['id']}"
    delivery = f"/deliveries/{publish(tenant)}"
    wait_until(lambda: tenant.get(f"/v1{delivery}")["attempts"], "an attempt")
    base = enter(page, tenant, path)
    press(page, "Probar")
    expect(page.locator(".explanation")).to_contain_text("No se pudo conectar")
    expect_spanish(page)

    tenant.patch(f"/v1{path}", url=receiver.url)
    receiver.answer(Reply(301, headers={"Location": "/nueva"}))
    tenant.post(f"/v1{delivery}/replay")
    tenant.wait_for_deliveries("dead")
    page.goto(base + delivery)
    expect(page.locator("#attempts")).to_contain_text(re.compile("/nueva.*No se pudo", re.DOTALL))
    expect_spanish(page)


def test_a_webhook_that_is_set_aside_says_so_and_is_mended_by_saving(
    serve, page, receiver, tmp_path
):
    server = serve(env={"LACRE_DATA_DIR": str(tmp_path / "damaged")})
    tenant = server.tenant("certyneo", locale="es")
    path = f"/webhooks/{tenant.subscribe(receiver.url)['id']}"
    with closing(sqlite3.connect(tmp_path / "damaged/lacre.db", timeout=30)) as store, store:
        store.execute("UPDATE webhooks SET events = 'x'")
    publish(tenant)
    wait_until(lambda: server.api.get("/v1/failing-webhooks")["data"], "the fault to be noted")
    sign_in(page, server)
    follow(page, "Failing")
    expect(page.locator("tbody")).to_contain_text(re.compile("events.*Set aside", re.DOTALL))
    follow(page, "Español")
    expect(page.locator("tbody")).to_contain_text("Apartado")
    expect_spanish(page)

    enter(page, tenant, path)
    expect(page.get_by_text("está apartado")).to_be_visible()
    expect_spanish(page)
    follow(page, "Editar")
    press(page, "Guardar")
    expect(page.get_by_role("heading", level=1)).to_contain_text("Activo")
    tenant.wait_for_deliveries("delivered")


def test_a_webhook_that_is_held_says_why_until_a_retry_by_hand(serve, new_page, receiver):
    server, page = serve(), new_page(viewport={"width": 360, "height": 700})
    tenant = server.tenant(locale="es")
    path = f"/webhooks/{tenant.subscribe(receiver.url)['id']}"
    receiver.answer(Reply(429, headers={"Retry-After": "120"}), 200)
    publish(tenant)
    wait_until(lambda: tenant.get(f"/v1{path}")["hold"], "the hold")
    sign_in(page, server)
    page.goto(f"{server.url}/console/failing")
    expect(page.locator("tbody")).to_contain_text(re.compile("for a pause.*Held", re.DOTALL))
    follow(page, "Español")
    expect_spanish(page)

    [delivery] = tenant.get("/v1/deliveries")["data"]
    for place in ["/webhooks", path, f"/deliveries/{delivery['id']}"]:
        enter(page, tenant, place)
        expect(page.get_by_text("Se volverá a intentar")).to_be_visible()
        expect_spanish(page)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    press(page, "Reintentar ahora")
    tenant.wait_for_deliveries("delivered")
    page.reload()
    expect(page.get_by_text("están retenidas")).to_have_count(0)


def test_a_nodes_own_fault_shows_without_telling_a_tenant_of_the_proxy(serve, page, https_receiver):
    proxy = f"127.0.0.1:{free_port()}"
    server = serve("--proxy-url", f"http://{proxy}")
    tenant = server.tenant("certyneo")
    tenant.subscribe(https_receiver.url)
    path = f"/deliveries/{publish(tenant)}"
    wait_until(lambda: tenant.get(f"/v1{path}")["fault"], "the delivery's fault")
    enter(page, tenant, path)
    expect(page.get_by_text("A fault on our side")).to_be_visible()
    assert "proxy" not in page.content() and proxy not in page.content()

    wait_until(lambda: server.api.get("/v1/nodes")["data"][0]["fault"], "the node's fault")
    sign_in(page, server)
    expect(page.locator("#nodes")).to_contain_text(re.compile("Not sending.*proxy"))
    follow(page, "Español")
    expect(page.locator("#nodes")).to_contain_text("No envía")
    expect_spanish(page)


def test_the_signed_out_pages_are_in_the_tenants_language(aging_server, new_page):
    server, age = aging_server
    tenant, page, stranger = server.tenant(locale="es"), new_page(), new_page()
    base, unopened = enter(page, tenant), tenant.portal_link()
    press(page, "Cerrar sesión")
    expect(page.get_by_role("heading")).to_have_text("Has cerrado la sesión.")
    page.goto(f"{base}/webhooks")
    expect_spanish(page)
    age(16)
    assert stranger.goto(unopened).status == 401
    expect_spanish(stranger)


def test_the_audit_log_and_a_refused_notice_are_in_spanish(serve, page, receiver):
    with closing(Smtp(recipient_reply="550 5.1.1 The user is not known")) as smtp:
        server = serve("--smtp-url", smtp.url, "--mail-from", "hooks@acme.test")
        tenant = server.tenant("certyneo", notifyEmail="nadie@tenant.test")
        tenant.subscribe(receiver.url)
        receiver.answer(410)
        publish(tenant)
        wait_until(lambda: any(n["error"] for n in server.api.get("/v1/notices")["data"]), "a try")
    sign_in(page, server)
    follow(page, "Español")
    follow(page, "Avisos")
    expect(page.locator("tbody")).to_contain_text(
        re.compile("rechazó la dirección.*550", re.DOTALL)
    )
    expect_spanish(page)
    enter(page, tenant)
    press(page, "Re-enable and replay")
    page.goto(f"{server.url}/console/audit")
    for said in ["Un usuario del portal", "Clave de cliente", "Entró en la consola"]:
        expect(page.locator("tbody")).to_contain_text(said)
    expect_spanish(page)
