"""A link to PostgreSQL that lets one COMMIT through, and hangs up in place of its answer."""

import socket
import threading
from contextlib import suppress


class LossyLink:
    def __init__(self, database_port: int, marker: bytes) -> None:
        """The COMMIT that it picks is that of the first transaction to write `marker`."""
        self.broken = threading.Event()
        self._database_port = database_port
        self._marker = marker
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port: int = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self) -> None:
        self._listener.close()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._carry, args=(client,), daemon=True).start()

    def _carry(self, client: socket.socket) -> None:
        server = socket.create_connection(("127.0.0.1", self._database_port))
        muted, marked = threading.Event(), False

        def carry_answers() -> None:
            with suppress(OSError):
                while data := server.recv(65536):
                    if not muted.is_set():
                        client.sendall(data)

        answers = threading.Thread(target=carry_answers, daemon=True)
        answers.start()
        with client, server, suppress(OSError):
            while not muted.is_set() and (data := client.recv(65536)):
                marked |= self._marker in data and not self.broken.is_set()
                if marked and b"COMMIT\0" in data:
                    muted.set()
                    self.broken.set()
                server.sendall(data)
            # The server still carries out what it was sent.
            server.shutdown(socket.SHUT_WR)
            answers.join()
