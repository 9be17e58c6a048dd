"""Servers that carry bytes between a virtual board's pins and a loopback socket or a pty."""

import os
import select
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from .virtual import VirtualBoard

# Short enough that a reply goes out, and a signal is seen, within a few milliseconds.
SLICE_CYCLES = 5_000
# Past this many bytes waiting for the wire, the client has to wait, as for a real port's buffer.
BUFFER_BYTES = 4_096


def serve_socket(board: VirtualBoard, announce: Callable[[str], None]) -> NoReturn:
    """Serve one client after another, on a free port of the loopback address."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        announce(f"socket://127.0.0.1:{server.getsockname()[1]}")
        while True:
            while not board.idle and not select.select([server], [], [], 0)[0]:
                board.run(SLICE_CYCLES)
            with suppress(ConnectionError), server.accept()[0] as client:
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
                _carry(board, client.fileno())


def serve_pty(board: VirtualBoard, announce: Callable[[str], None]) -> None:
    import tty

    # Our own hold on the clients' end keeps the pty alive between them.
    ours, theirs = os.openpty()
    tty.setraw(theirs)
    announce(os.ttyname(theirs))
    _carry(board, ours)


def _carry(board: VirtualBoard, client: int) -> None:
    """Until the client hangs up. An idle board sleeps in `select`."""
    os.set_blocking(client, False)
    while True:
        if board.out_waiting < BUFFER_BYTES and select.select([client], [], [], None if board.idle else 0)[0]:
            if not (received := os.read(client, BUFFER_BYTES)):
                return
            board.write(received)
        if sent := board.run(SLICE_CYCLES):
            # A UART does not wait for a client that has stopped reading.
            with suppress(BlockingIOError):
                os.write(client, sent)
