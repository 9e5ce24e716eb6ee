"""A link to PostgreSQL that stops reading in the middle of a large result, as a frozen node does."""

import socket
import threading
from contextlib import suppress

LARGE = 512 << 10


class StallingLink:
    def __init__(self, database_port: int) -> None:
        """Once stalled it carries nothing, and keeps every connection to the database open."""
        self.stalled = threading.Event()
        self._database_port = database_port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets = [self._listener]
        self.port: int = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self) -> None:
        for open_socket in self._sockets:
            open_socket.close()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                server = socket.socket()
                self._sockets += [client, server]
                server.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
                server.connect(("127.0.0.1", self._database_port))
                for ends in [(client, server), (server, client)]:
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source: socket.socket, sink: socket.socket) -> None:
        carried = 0
        with suppress(OSError):
            while (data := source.recv(65536)) and not self.stalled.is_set():
                sink.sendall(data)
                carried += len(data)
                if carried > LARGE:
                    self.stalled.set()
