"""`pisigma board` as users meet it, and the messages for ports that do not work."""

import errno
import os
import signal
import socket
import threading

import numpy as np
import pytest
import serial
from board_support import PENDIGITS, random_model, running_board
from running import pisigma, pisigma_json, random_inputs, write_table

from pisigma.boards import channel
from pisigma.boards.driver import Driver
from pisigma.model import CheckError, InputError, Link, Model, Shape

SHAPES = [PENDIGITS, Shape.create(5, 2, [1, 3], links=[Link(1, 7)]), Shape.create(3, 0, [2], input_bits=12)]


def connect(port):
    host, number = port.removeprefix("socket://").split(":")
    return socket.create_connection((host, int(number)))


def test_one_board_takes_three_models_from_the_command_line(tmp_path):
    files = [tmp_path / f"{index}.json" for index in range(len(SHAPES))]
    for shape, file in zip(SHAPES, files, strict=True):
        random_model(shape).save(file)
    with running_board(files[0]) as (process, port):
        assert port.startswith("socket://127.0.0.1:")
        for shape, file in zip(SHAPES, files, strict=True):
            table = write_table(tmp_path / "rows.csv", random_inputs(shape, 100))
            if file != files[0]:
                assert "pisigma flash" in pisigma("predict", file, table, "--port", port, status=1).stderr
                assert (
                    pisigma_json("flash", file, "--port", port)["weights"]
                    == Model.load(file).network.nonzero_weights
                )
            assert (
                pisigma("predict", file, table, "--port", port).stdout
                == pisigma("predict", file, table).stdout
            )
        process.terminate()
        assert process.wait(60) == 0


def test_clients_that_misbehave_do_not_stop_the_board():
    model, inputs = random_model(PENDIGITS), random_inputs(PENDIGITS, 50)
    with running_board() as (process, port):
        with Driver(port) as driver:
            driver.flash(model)
        connect(port).close()
        with connect(port) as noisy:
            noisy.sendall(np.random.default_rng(0).bytes(10_000))
        with Driver(port) as driver:
            assert np.array_equal(driver.predict(model, inputs, scores=True), model.network.scores(inputs))
            assert driver.counters().damaged_frames
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 0 and "Traceback" not in process.stderr.read()
            with pytest.raises(CheckError, match="lost the board"):
                driver.counters()
        with pytest.raises(CheckError, match="Start `pisigma board`"):
            Driver(port)


def test_a_pty_with_a_real_board_s_capacity(tmp_path):
    model, inputs = random_model(PENDIGITS), random_inputs(PENDIGITS, 50)
    random_model(Shape.create(200, 2, [1])).save(wide := tmp_path / "wide.json")
    with running_board("--pty", "--board", "icestick") as (_, port):
        with Driver(port) as driver:
            driver.flash(model)
            with pytest.raises(CheckError, match="in use"):
                Driver(port)
        assert "operands (room for 127" in pisigma("flash", wide, "--port", port, status=2).stderr
        with Driver(port) as driver:
            assert np.array_equal(driver.predict(model, inputs, scores=True), model.network.scores(inputs))


def test_a_missing_port_and_a_file_that_is_no_port(tmp_path):
    random_model(PENDIGITS).save(model := tmp_path / "model.json")
    before = model.read_bytes()
    for port, message in (tmp_path / "ttyUSB9", "Plug the board in"), (model, "Name a device"):
        assert message in pisigma("flash", model, "--port", port, status=2).stderr
    assert model.read_bytes() == before


def test_a_denied_port(monkeypatch):
    def deny(*arguments):
        raise PermissionError(errno.EACCES, "Permission denied")

    # File modes do not stop root, so the refusal is put in at the system call.
    with monkeypatch.context() as patch, pytest.raises(InputError, match="dialout"):
        patch.setattr(os, "open", deny)
        Driver("denied")


@pytest.mark.parametrize(("talk", "message"), [(b"", "no answer"), (b"$GPGGA,~\r\n", "no sound answer")])
def test_a_silent_or_foreign_device_times_out(talk, message, monkeypatch):
    monkeypatch.setattr(channel, "PATIENCE_SECONDS", (0.1, 0.1))
    ours, theirs = os.openpty()
    done = threading.Event()

    def chatter():
        while not done.wait(0.005):
            os.write(ours, talk)

    (thread := threading.Thread(target=chatter)).start()
    try:
        with pytest.raises(CheckError, match=message):
            Driver(os.ttyname(theirs))
    finally:
        done.set()
        thread.join()
        os.close(ours)
        os.close(theirs)


def test_a_port_that_echoes_is_not_a_board(monkeypatch):
    monkeypatch.setattr(channel, "PATIENCE_SECONDS", (0.1,))
    with pytest.raises(CheckError, match="no sound answer"):
        Driver(serial.serial_for_url("loop://", timeout=0.1))
