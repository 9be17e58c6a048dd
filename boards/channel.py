"""Requests and their replies over a serial port that may damage, lose or delay either."""

import errno
import secrets
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from ..hdl.link.protocol import (
    ABORT,
    CRC_BYTES,
    END,
    REPLY_HEADER,
    REPLY_MARK,
    REQUEST_HEADER,
    SLOTS,
    frame,
    unescape,
    unframe,
)
from ..model import CheckError, InputError
from .extra import require_extra

POLL_SECONDS = 0.1
# The silence that each sending waits out. It grows, so a lost frame costs little and a slow host is safe.
PATIENCE_SECONDS = (0.2, 0.3, 0.4, 0.5, 0.6, 1, 2)
MAX_SENDINGS = 16
WRITE_SECONDS = 10


@dataclass(frozen=True)
class Request:
    """A request, safe to send twice. `code` is the operation with its space or flags."""

    code: int
    count: int
    offset: int = 0
    payload: bytes = b""
    reply_bytes: int = 0


@dataclass(eq=False)
class _Pending:
    """A request that awaits its reply."""

    header: bytes
    wire: bytes
    reply_bytes: int
    sendings: int = 0
    reply: bytes = b""


def open_port(name: str, baud: int) -> Any:
    """A device such as /dev/ttyUSB1 or COM5, or the socket:// address of a virtual board."""
    require_extra("serial")
    import serial

    try:
        return serial.serial_for_url(
            name, baud, timeout=POLL_SECONDS, write_timeout=WRITE_SECONDS, exclusive=True
        )
    except (OSError, ValueError) as error:
        raise _opening_error(name, error) from None


def _opening_error(name: str, error: Exception) -> Exception:
    from serial.tools.list_ports import comports

    # pyserial wraps some of the system's errors without their number.
    match getattr(error, "errno", None) or getattr(error.__context__, "errno", None):
        case errno.ENOENT:
            seen = ", ".join(sorted(port.device for port in comports())) or "none"
            return InputError(
                f"there is no port {name} (ports here: {seen}). "
                "Plug the board in, or start a virtual one with `pisigma board`"
            )
        case errno.EACCES | errno.EPERM:
            return InputError(
                f"permission denied on {name}. Join the group that owns it "
                "(on Debian: sudo usermod -aG dialout $USER), then log in again"
            )
        case errno.EAGAIN | errno.EBUSY:
            return CheckError(f"{name} is in use. Close the program that holds it")
        case errno.ECONNREFUSED:
            return CheckError(
                f"nothing listens at {name}. Start `pisigma board`, and use the port that it prints"
            )
    return InputError(
        f"cannot use {name} as a serial port: {error}\n"
        "Name a device such as /dev/ttyUSB1, or the port that `pisigma board` prints"
    )


class Channel:
    """A reliable channel: it keeps the board's slots full, and repeats a request until it is answered."""

    def __init__(self, port: Any) -> None:
        self.port = port
        self.repeats = 0
        # A random start keeps an earlier client's late reply from passing for ours.
        self._tag = secrets.randbelow(256)
        self._heard = self._in_step = False

    def exchange(self, requests: Iterable[Request]) -> Iterator[bytes]:
        """The data of each request's reply, in order.

        Each is carried out after the one before it. It may also be carried out earlier, and more than once.
        """
        queued = map(self._prepare, requests)
        in_flight: list[_Pending] = []
        self._in_step = False
        while True:
            while len(in_flight) < SLOTS and (pending := next(queued, None)):
                in_flight.append(pending)
                self._send(pending)
            if not in_flight:
                return
            yield self._await_reply(in_flight)

    def _prepare(self, request: Request) -> _Pending:
        self._tag = (self._tag + 1) % 256
        header = REQUEST_HEADER.pack(self._tag, request.code, request.count, request.offset)
        expected = REPLY_HEADER.pack(self._tag, request.code | REPLY_MARK)
        return _Pending(expected, frame(header + request.payload), request.reply_bytes)

    def _await_reply(self, in_flight: list[_Pending]) -> bytes:
        """The reply to the oldest of `in_flight`, which then leaves it."""
        for patience in PATIENCE_SECONDS:
            while answered := self._listen(in_flight, patience):
                if answered is in_flight[0]:
                    return in_flight.pop(0).reply
                # The board answers in order, so the oldest has been lost, and the rest must follow it again.
                for pending in in_flight:
                    self._send(pending)
            if patience != PATIENCE_SECONDS[-1]:
                self._in_step = False
                for pending in in_flight:
                    self._send(pending)
        raise self._failure()

    def _listen(self, in_flight: list[_Pending], patience: float) -> _Pending | None:
        """The clock stops while an awaited reply is coming in, but not for any other bytes."""
        patience += sum(len(pending.wire) for pending in in_flight) * 10 / self.port.baudrate
        longest = 2 * (REPLY_HEADER.size + max(pending.reply_bytes for pending in in_flight) + CRC_BYTES) + 1
        received = b""
        while patience > 0:
            started = time.monotonic()
            with self._port_errors():
                chunk = self.port.read_until(bytes([END]), longest)
            self._heard |= bool(chunk)
            received = (received + chunk)[-longest:]
            header = unescape(received[: 2 * REPLY_HEADER.size])
            pending = next((pending for pending in in_flight if header.startswith(pending.header)), None)
            if not chunk:
                patience -= POLL_SECONDS
            elif chunk[-1] == END:
                body, received = unframe(received), b""
                if pending and body:
                    pending.reply = self._checked(body[REPLY_HEADER.size :], pending)
                    return pending
            if chunk and not (pending and received):
                patience -= time.monotonic() - started
        return None

    def _checked(self, reply: bytes, pending: _Pending) -> bytes:
        if len(reply) != pending.reply_bytes:
            raise CheckError(
                f"the board on {self.port.name} sent {len(reply)} bytes where {pending.reply_bytes} were "
                "due. If it was reset, flash the model again"
            )
        return reply

    def _send(self, pending: _Pending) -> None:
        if pending.sendings == MAX_SENDINGS:
            raise self._failure()
        self.repeats += pending.sendings > 0
        pending.sendings += 1
        with self._port_errors():
            # Whatever part of a frame the board may still hold must not be completed by this one.
            self.port.write(pending.wire if self._in_step else ABORT + pending.wire)
        self._in_step = True

    @contextmanager
    def _port_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise CheckError(f"lost the board on {self.port.name}: {error}. Check its cable") from None

    def _failure(self) -> CheckError:
        name, baud = self.port.name, self.port.baudrate
        if self._heard:
            return CheckError(
                f"no sound answer from the board on {name}. "
                f"Check the cable, and that its bitstream came from `pisigma build` with --baud {baud}"
            )
        return CheckError(
            f"no answer from a board on {name}. Check that it is programmed (`pisigma program`) "
            f"for --baud {baud}, that no other program is using it, and that this is its UART: "
            "of a board's two ports, that is the second"
        )
