"""A replay sends what the page showed and nothing else, and its message says what happened."""

import re
import threading

from browsing import dead_letters, enter, follow, press, publish, sign_in
from playwright.sync_api import expect

from servers.support import wait_until
from support.receiver import Reply


def expect_warning(page, text):
    expect(page.get_by_role("status")).to_contain_text(text)
    expect(page.get_by_role("status")).to_have_class(re.compile("warn"))


def test_what_was_delivered_since_the_page_loaded_is_not_sent_again(serve, store, page, receiver):
    tenant = serve(*store).tenant("certyneo")
    _, ids = dead_letters(tenant, receiver, 3)
    base, detail = enter(page, tenant, "/failures"), page.context.new_page()
    detail.goto(f"{base}/deliveries/{ids[0]}")
    tenant.post(f"/v1/deliveries/{ids[0]}/replay")
    tenant.delete(f"/v1/deliveries/{ids[1]}")
    tenant.wait_for_deliveries("delivered")

    press(detail, "Replay")
    expect_warning(detail, "Nothing was sent. Skipped 1 that had been delivered since")
    page.get_by_label("Select all on this page").check()
    press(page, "Replay selected")
    expect_warning(
        page, re.compile("1 delivery is being sent again.*1 .* delivered.*1 .* dismissed")
    )
    tenant.wait_for_deliveries("delivered", 2)
    assert [request.json()["id"] for request in receiver.requests] == [ids[0], ids[2]]

    press(detail, "Replay")
    assert receiver.wait_for(3)[2].json()["id"] == ids[0]


def test_a_delivery_in_flight_says_so_and_is_not_retried(serve, store, page, receiver):
    tenant = serve(*store).tenant("certyneo")
    tenant.subscribe(receiver.url)
    released = threading.Event()
    receiver.answer(503, Reply(503, until=released))
    path = f"/deliveries/{publish(tenant)}"
    wait_until(lambda: tenant.get(f"/v1{path}")["attempts"], "an attempt")
    enter(page, tenant, path)
    tenant.post(f"/v1{path}/replay")
    receiver.wait_for(2)

    press(page, "Retry now")
    expect_warning(page, "Nothing was sent. Skipped 1 with an attempt in flight")
    expect(page.get_by_role("heading", level=1)).to_contain_text("In flight")
    expect(page.get_by_role("button", name="Retry now")).to_have_count(0)
    released.set()
    wait_until(lambda: len(tenant.get(f"/v1{path}")["attempts"]) == 2, "the second attempt")
    page.reload()
    expect(page.get_by_text("Next attempt")).to_contain_text("(in ")
    assert len(receiver.requests) == 2


def test_ticks_stay_with_their_deliveries_and_a_replay_keeps_the_page(serve, page, receiver):
    tenant = serve().tenant("certyneo")
    webhook, ids = dead_letters(tenant, receiver, 27)
    enter(page, tenant, f"/failures?webhookId={webhook['id']}")
    for number in (25, 23):
        page.get_by_role("checkbox", name=f"letter {number},").check()
    follow(page, "envelope.sent")
    receiver.answer(422, 200)
    publish(tenant, 27)
    tenant.wait_for_deliveries("dead", 28)
    page.go_back()
    press(page, "Replay selected")
    assert {r.json()["id"] for r in receiver.wait_for(3)[1:]} == {ids[25], ids[23]}

    follow(page, "Older")
    address = page.url
    assert "webhookId" in address and "cursor" in address
    page.get_by_role("button", name="letter 0,").click()
    expect(page.get_by_text("Nothing is left on this page")).to_be_visible()
    assert page.url == address


def test_a_replay_of_nothing_is_no_success_and_says_why(serve, store, page, receiver):
    tenant = serve(*store).tenant("certyneo")
    webhook, _ = dead_letters(tenant, receiver, 2)
    enter(page, tenant, "/failures")
    press(page, "Replay selected")
    expect_warning(page, "tick the deliveries first")
    tenant.post(f"/v1/webhooks/{webhook['id']}/disable")
    for chosen in ["", webhook["id"]]:
        page.get_by_text("Replay a time range").click()
        page.get_by_label("Webhook", exact=True).select_option(value=chosen)
        with page.expect_navigation():
            press(page, "Replay all in range")
        expect_warning(page, "Nothing was sent. Skipped 2 whose webhook is disabled")
    assert receiver.requests == []


def test_a_pause_shows_wherever_it_holds_something(serve, store, page, receiver):
    server = serve(*store)
    tenant = server.tenant("certyneo")
    _, [letter] = dead_letters(tenant, receiver, 1)
    server.api.post("/v1/pause")
    enter(page, tenant, f"/deliveries/{letter}")
    expect(page.get_by_text("Sending is paused")).to_be_visible()
    press(page, "Replay")
    expect_warning(page, "will be sent again when sending resumes")
    expect(page.get_by_text("It waits until sending resumes")).to_be_visible()

    server.api.post("/v1/pause", tenant=tenant.id)
    sign_in(page, server)
    expect(page.get_by_text("paused for 1 tenant")).to_be_visible()
    follow(page, tenant.id)
    press(page, "Resume sending")
    expect_warning(page, "nothing is sent while the whole platform is paused")
    follow(page, "Notices")
    expect(page.get_by_text("paused for the whole platform")).to_be_visible()

    follow(page, "Overview")
    page.get_by_label("From (UTC)").fill("2020-01-01T00:00")
    press(page, "Recover")
    expect_warning(page, "Nothing failed in that time")
    press(page, "Resume sending")
    expect(page.get_by_role("status")).to_have_text("Sending has resumed.")
    receiver.wait_for()


def test_a_recovery_says_what_waits_for_a_pause_and_what_it_skipped(serve, store, page, receiver):
    server = serve(*store)
    paused, disabled = server.tenant("certyneo"), server.tenant("certyneo")
    for tenant in (paused, disabled):
        path = f"/v1/webhooks/{tenant.subscribe(receiver.url)['id']}"
        tenant.post(f"{path}/disable")
        publish(tenant)
        if tenant is paused:
            tenant.post(f"{path}/enable")
    server.api.post("/v1/pause", tenant=paused.id)
    sign_in(page, server)

    page.locator("#since").fill("2020-01-01T00:00")
    press(page, "Recover")

    expect_warning(page, "go out when their tenant is resumed: 1")
    expect_warning(page, "Skipped 1 whose webhook is disabled")


def test_a_new_webhook_is_sent_what_it_never_got_after_a_count(serve, store, new_page, receiver):
    server = serve(*store)
    tenant = server.tenant("certyneo", locale="es")
    tenant.subscribe(f"{receiver.url}?old")
    for number in range(3):
        publish(tenant, number)
    tenant.wait_for_deliveries("delivered", 3)
    webhook = tenant.subscribe(f"{receiver.url}?new")
    page = new_page(viewport={"width": 360, "height": 640})
    enter(page, tenant, f"/webhooks/{webhook['id']}")
    server.api.post("/v1/pause")

    follow(page, "Volver a enviar…")
    press(page, "Contar")
    expect(page.locator("#counted")).to_contain_text("No hay nada que enviar")
    page.get_by_label("Eventos que nunca recibió").check()
    press(page, "Contar")
    expect(page.locator("#counted")).to_contain_text("Se enviarían 3 entregas")
    expect(page.locator("#counted")).to_contain_text("ya recibió 3 de estos eventos")
    page.get_by_role("button", name="Enviarlas").dblclick()
    expect(page.get_by_role("heading", level=1)).to_contain_text("En curso")
    press(page, "Detener")
    expect(page.get_by_role("heading", level=1)).to_contain_text("Detenido")
    [stopped] = tenant.get("/v1/jobs")["data"]

    server.api.post("/v1/resume")
    page.goto(
        page.url.replace(
            f"jobs/{stopped['id']}", f"webhooks/{webhook['id']}/replay?include=missing"
        )
    )
    press(page, "Enviarlas")
    tenant.wait_for_deliveries("delivered", 6)
    page.reload()
    expect(page.locator("#progress")).to_have_text("3 de 3")
    assert len(receiver.requests) == 6


def test_a_deleted_webhooks_failures_are_dismissed_together(serve, store, page, receiver):
    tenant = serve(*store).tenant("certyneo")
    deleted, _ = dead_letters(tenant, receiver, 2)
    tenant.delete(f"/v1/webhooks/{deleted['id']}")
    dead_letters(tenant, receiver, 1)
    enter(page, tenant, "/failures")

    for chosen, count in [(deleted["id"], 2), ("", 1)]:
        page.get_by_text("Replay a time range").click()
        page.get_by_label("Webhook", exact=True).select_option(value=chosen)
        page.get_by_text("Dismiss them instead").click()
        press(page, "Dismiss all in range")
        expect(page.get_by_role("status")).to_have_text(f"Failures dismissed: {count}.")

    expect(page.get_by_text("No failures")).to_be_visible()
