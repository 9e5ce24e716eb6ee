"""Lends one server to a Rust test: python -m servers MODULE CLASS.

Each line of standard input is a call, [name, arguments]; the first makes the server. Each is
answered by a line of output. The server is removed when the input ends, as it does however the
test process dies.
"""

import importlib
import json
import signal
import sys
import traceback
from contextlib import ExitStack, closing


def main(module: str, class_name: str) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    with ExitStack() as cleanup:
        server = None
        for line in sys.stdin:
            name, arguments = json.loads(line)
            try:
                if server is None:
                    make = getattr(importlib.import_module(f"servers.{module}"), class_name)
                    server = cleanup.enter_context(closing(make(**arguments)))
                    arguments = {}
                member = getattr(server, name)
                answer = {"Ok": member(**arguments) if callable(member) else member}
            except Exception:  # noqa: BLE001 - the Rust side panics with it
                answer = {"Err": traceback.format_exc()}
            print(json.dumps(answer), flush=True)


main(*sys.argv[1:])
