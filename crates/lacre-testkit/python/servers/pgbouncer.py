"""PgBouncer in front of a throwaway PostgreSQL server."""

import os
import re
import shutil

from servers.postgres import PASSWORD, USER, Postgres
from servers.support import Daemon, free_port


class PgBouncer:
    """`mode` is its pool_mode. Its pool has the default size."""

    def __init__(self, postgres: Postgres, mode: str) -> None:
        program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
        if not program:
            raise RuntimeError("pgbouncer is missing: run scripts/test")
        port = free_port()
        self.url = postgres.new_database().replace(f":{postgres.port}/", f":{port}/")
        self._daemon = Daemon("pgbouncer", unprivileged=True)
        numbers = re.findall(r"\d+", self._daemon.run(program, "--version"))
        self.version = (int(numbers[0]), int(numbers[1]))
        users = self._daemon.write("users", f'"{USER}" "{PASSWORD}"\n')
        settings = [
            "[databases]",
            f"* = host=127.0.0.1 port={postgres.port}",
            "[pgbouncer]",
            "listen_addr = 127.0.0.1",
            f"listen_port = {port}",
            "unix_socket_dir =",
            "auth_type = scram-sha-256",
            f"auth_file = {users}",
            f"pool_mode = {mode}",
            # Moves a client between server connections, as a busy pooler would.
            "server_round_robin = 1",
        ]
        config = self._daemon.write("pgbouncer.ini", "\n".join(settings))
        self._daemon.start([program, str(config)], lambda: "process up" in self._daemon.log())

    def close(self) -> None:
        self._daemon.close()
