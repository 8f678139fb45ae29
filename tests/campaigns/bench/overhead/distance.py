"""A remote that is some way off: `git daemon` on loopback, behind a proxy that delays every byte."""

import queue
import socket
import socketserver
import subprocess
import threading
import time
from contextlib import contextmanager, suppress


@contextmanager
def served(remote, round_trip_s):
    """The URL of `remote` at that distance."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            time.sleep(round_trip_s)  # What TCP's handshake would take.
            ours, theirs = socket.socketpair()
            command = ["git", "daemon", "--inetd", "--export-all", "--enable=receive-pack", remote.path]
            streams = {"stdin": theirs, "stdout": theirs, "stderr": subprocess.DEVNULL}
            with ours, subprocess.Popen(command, env=remote.world.env(), **streams):
                theirs.close()
                threading.Thread(target=_carry, args=(self.request, ours, round_trip_s / 2), daemon=True).start()
                _carry(ours, self.request, round_trip_s / 2)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"git://127.0.0.1:{server.server_address[1]}{remote.path}"
        finally:
            server.shutdown()


def _carry(source, sink, delay_s):
    """Each chunk is delayed from when it came, so the line is long but not narrow."""
    line = queue.SimpleQueue()

    def listen():
        with suppress(OSError):
            while chunk := source.recv(65536):
                line.put((time.monotonic() + delay_s, chunk))
        line.put(None)

    threading.Thread(target=listen, daemon=True).start()
    with suppress(OSError):
        for due, chunk in iter(line.get, None):
            time.sleep(max(due - time.monotonic(), 0))
            sink.sendall(chunk)
        sink.shutdown(socket.SHUT_WR)
