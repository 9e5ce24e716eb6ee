"""Rewrites each request of schemathesis as it leaves, whichever phase or check made it.

Every generated URL becomes FUZZ_RECEIVER, so that Lacre is never given another place to send to.
Nothing deletes the ids in FUZZ_KEPT, so that the run does not lock itself out.
"""

import json
import os
import re
from typing import Any

from requests import PreparedRequest, Response
from requests.adapters import HTTPAdapter

JSON_STRING = re.compile(rb'"(?:[^"\\]|\\.)*"', re.DOTALL)


def confine(body: bytes, receiver: str) -> bytes:
    def replace(literal: re.Match[bytes]) -> bytes:
        try:
            text = json.loads(literal[0])
        except ValueError:
            return literal[0]
        # A URL parser skips spaces and control characters, and needs no slashes after the colon.
        is_url = re.match("https?:", re.sub("[^a-z:]", "", text.lower()))
        return json.dumps(receiver).encode() if is_url else literal[0]

    return JSON_STRING.sub(replace, body)


def install() -> None:
    send = HTTPAdapter.send

    def confined(
        self: HTTPAdapter, request: PreparedRequest, *args: Any, **options: Any
    ) -> Response:
        if request.body:
            body = request.body.encode() if isinstance(request.body, str) else request.body
            assert isinstance(body, bytes)
            request.body = confine(body, os.environ["FUZZ_RECEIVER"])
            request.prepare_content_length(request.body)
        if request.method == "DELETE" and request.url:
            kept = os.environ["FUZZ_KEPT"].split()
            if request.path_url.split("?")[0].rpartition("/")[2] in kept:
                request.url = f"{request.url.rpartition('/')[0]}/missing"
        return send(self, request, *args, **options)

    setattr(HTTPAdapter, "send", confined)  # noqa: B010 - mypy refuses the plain assignment
