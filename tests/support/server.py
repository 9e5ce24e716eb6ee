"""The lacre binary, run as a user would run it."""

import itertools
import os
import re
import subprocess
from pathlib import Path
from typing import Any

from servers.support import ROOT, wait_until
from support.api import Api, Tenant

ADMIN_KEY = "an-admin-key-for-tests-0123456789abcdef"
MASTER_KEY = "YS1tYXN0ZXIta2V5LWZvci10ZXN0cy0wMTIzNDU2Nzg="


def binary() -> str:
    path = Path(os.environ.get("LACRE_BIN", ROOT / "target/debug/lacre")).resolve()
    assert path.exists(), f"{path} is missing: run scripts/test, or set LACRE_BIN"
    return str(path)


def clean_environment(extra: dict[str, str] | None = None) -> dict[str, str]:
    """Without the developer's own settings and credentials."""
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("LACRE_", "AWS_"))}
    return kept | (extra or {})


class StartFailed(Exception):
    """The server exited instead of listening. Holds what it printed."""


class Server:
    """A running `lacre serve`. `api` calls it with the admin key.

    `memory` is the most bytes that it may allocate.
    """

    def __init__(
        self,
        folder: Path,
        flags: list[str],
        env: dict[str, str] | None = None,
        memory: int | None = None,
    ) -> None:
        folder.mkdir()
        self._log = folder / "log"
        self._tenant_numbers = itertools.count(1)
        command = [binary(), "serve", "--listen", "127.0.0.1:0"]
        if memory:
            command = ["sh", "-c", f'ulimit -d {memory >> 10} && exec "$@"', "sh", *command]
        usual = {
            "LACRE_ADMIN_KEY": ADMIN_KEY,
            "LACRE_MASTER_KEY": MASTER_KEY,
            "LACRE_DATA_DIR": str(folder / "data"),
        }
        self._command, self._env = command + flags, clean_environment(usual | (env or {}))
        self.start()

    def start(self) -> None:
        """Also after `kill`: on the same store, and a new port."""
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                self._command,
                env=self._env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        try:
            self.url = wait_until(self._address, "lacre to listen")
        except BaseException:
            self.kill()
            raise
        self.api = Api(self.url, ADMIN_KEY)

    def _address(self) -> str | None:
        if self.process.poll() is not None:
            raise StartFailed(self.log())
        found = re.search(r"listening on (https?://127\.0\.0\.1:\d+)\D", self.log())
        return found[1] if found else None

    def log(self) -> str:
        return self._log.read_text(errors="replace")

    def tenant(
        self, contract: str = "standard-webhooks", environment: str = "live", **fields: Any
    ) -> Tenant:
        """A new tenant. `fields` are those of POST /v1/tenants."""
        fields.setdefault("id", f"tenant-{next(self._tenant_numbers)}")
        self.api.post("/v1/tenants", contract=contract, **fields)
        return Tenant(self.api, fields["id"], environment)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()
