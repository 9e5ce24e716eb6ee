"""What the portal's tests do again and again."""

import re

import httpx

from support.server import ADMIN_KEY


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).first.click()


def unfold(page, name):
    page.locator("summary").filter(has_text=re.compile(f"^{name}$")).click()


def sign_in(page, server, key=ADMIN_KEY):
    page.goto(server.url)
    page.locator("#key").fill(key)
    page.keyboard.press("Enter")
    page.wait_for_url("**/console/overview")


def publish(tenant, number=1, **fields):
    """Under `certyneo`. Gives the id of its first delivery."""
    event = tenant.publish("envelope.sent", {"envelopeId": f"env_{number}"}, **fields)
    return event["deliveries"][0]["id"]


class Visitor:
    """A login without a browser, for sending what no page offers."""

    def __init__(self, url, form=None):
        with httpx.Client(trust_env=False, follow_redirects=True) as client:
            landing = client.post(url, data=form) if form else client.get(url)
            self.cookie = "; ".join(f"{c.name}={c.value}" for c in client.cookies.jar)
        assert landing.status_code == 200
        self.http = httpx.Client(trust_env=False)
        self.base = str(landing.url).rpartition("/")[0]
        self.csrf = re.search(r'name="csrf" value="(\w+)"', landing.text)[1]

    @classmethod
    def operator(cls, server, key=ADMIN_KEY):
        return cls(f"{server.url}/console/sign-in", {"key": key})

    def send(self, method, path, base=None, headers=None, **options):
        headers = {"Cookie": self.cookie, **(headers or {})}
        url = (base or self.base) + path
        return self.http.request(method, url, headers=headers, **options)

    def get(self, path, **options):
        return self.send("GET", path, **options)

    def post(self, path, form=None, **options):
        return self.send("POST", path, data={"csrf": self.csrf, **(form or {})}, **options)
