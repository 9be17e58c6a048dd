"""With default settings, no port, header, image or dying tool gives a silently wrong result."""

import json
import os
import re
import resource
import subprocess
import sys

import numpy as np
import pytest
from running import pisigma, pisigma_json, random_network, write_table

from pisigma.model import CheckError, DenseNetwork, Encoder, Model, Number, Shape, Target
from pisigma.sim.virtual import compile_design

QUICK = "--orders", 1, "--decay", 1, "--jitter", 0, "--generations", 0, "--islands", 1


def last_line(done):
    """The message of a failure, which must be one line."""
    assert done.stderr.splitlines()[-1].startswith("error: "), done.stderr
    return done.stderr.splitlines()[-1]


# Raw ports

WIRED = """
module wired;
  reg clk = 0, rst = 1, valid = 0;
  reg {kind} reading;
  wire [{field}:0] data = reading;
  wire [{score}:0] score;
  wire ready, answered;
  pisigma_core core (.clk(clk), .rst(rst), .s_axis_tdata(data), .s_axis_tvalid(valid), .s_axis_tready(ready),
    .m_axis_tdata(score), .m_axis_tvalid(answered), .m_axis_tready(1'b1){unused});
  always #5 clk = !clk;
  always @(posedge clk) if (answered) $display("score %0d", $signed(score));
  task send(input integer value);
    begin reading = value; valid = 1; @(negedge clk) valid = 0; repeat (30) @(negedge clk); end
  endtask
  initial begin @(negedge clk) rst = 0; @(negedge clk); {sends} $finish; end
endmodule
"""


def counts_model(folder, raw_range=None):
    """A regression that was trained on counts of 10 to 49. Its score is the encoded count."""
    encoder = Encoder(8, (Number("x0", 29.5, 3.0, 30.0, (10, 49)),), *([raw_range] if raw_range else []))
    model = Model(
        encoder, DenseNetwork(Shape.create(1, 0, [1]), np.array([[[0, 1]]])).sparse(), Target("class")
    )
    model.save(folder / "model.json")
    return model


@pytest.mark.parametrize(
    ("raw_range", "options", "adc", "readings", "field", "stated"),
    [
        (None, [], "[15:0]", [20, 200, 2000, 40_000, 65_535], 24, "-8388608..8388607"),
        (None, ["--frozen"], "signed [15:0]", [-32_768, -200, 30, 32_767], 24, "-8388608..8388607"),
        ((0, 255), [], "[7:0]", [0, 30, 128, 200, 255], 8, "0..255"),
        ((0, 255), ["--frozen"], "[7:0]", [0, 30, 128, 200, 255], 8, "0..255"),
        ((0, 4095), ["--no-dsp"], "[11:0]", [0, 45, 2048, 4095], 16, "0..4095"),
        ((-512, 511), [], "signed [9:0]", [-512, -1, 12, 511], 16, "-512..511"),
    ],
)
def test_a_raw_port_takes_what_an_adc_gives(tmp_path, raw_range, options, adc, readings, field, stated):
    model = counts_model(tmp_path, raw_range)
    pisigma("verilog", "model.json", "--raw-inputs", *options, "--out", ".", cwd=tmp_path)
    sheet = (tmp_path / "pisigma_core.md").read_text()
    assert f"| `s_axis_tdata` | input | {field} |" in sheet and f"within {stated} " in sheet
    score, unused = (16, "") if "--frozen" in options else (24, ", .load_write(1'b0), .load_switch(1'b0)")
    sends = " ".join(f"send({reading});" for reading in readings)
    (tmp_path / "wired.v").write_text(
        WIRED.format(kind=adc, field=field - 1, score=score - 1, unused=unused, sends=sends)
    )
    subprocess.run(["iverilog", "wired.v", "pisigma_core.v"], cwd=tmp_path, check=True)
    printed = subprocess.check_output(["vvp", "a.out"], cwd=tmp_path, text=True)
    expected = model.network.scores(model.encoder.encode([np.array(readings, float)]))[:, 0]
    assert list(map(int, re.findall(r"score (\S+)", printed))) == expected.tolist()


@pytest.mark.parametrize(
    ("raw_range", "input_bits", "options"),
    [((0, 255), 8, []), ((0, 255), 8, ["--frozen"]), ((0, 63), 12, ["--no-dsp"]), ((0, 4095), 1, [])],
)
def test_unsigned_raw_inputs_stand_beside_signed_encoded_ones(tmp_path, raw_range, input_bits, options):
    columns = Number("x0", 29.5, 0.75, 30.0, (10, 49)), Number("x1", 0.0, 40.0, 0.0, None)
    network = random_network(Shape.create(2, 0, [1], input_bits=input_bits))
    Model(Encoder(input_bits, columns, raw_range), network, Target("class")).save(tmp_path / "model.json")
    write_table(tmp_path / "rows.csv", [[raw_range[1], -1.5], [0, 2.25], [40, -0.1]])
    result = pisigma_json("sim", "model.json", "rows.csv", "--raw-inputs", *options, cwd=tmp_path)
    assert (result["rows"], result["mismatches"]) == (3, 0)


@pytest.mark.parametrize(
    ("raw_range", "value", "rows"), [((0, 255), 2000, 3), ((0, 4095), -1, 3), (None, 2**40, 400_000)]
)
def test_sim_names_a_value_that_does_not_fit_even_outside_its_sample(tmp_path, raw_range, value, rows):
    counts_model(tmp_path, raw_range)
    write_table(tmp_path / "rows.csv", [[20], [value], *[[200]] * rows])
    done = pisigma("sim", "model.json", "rows.csv", "--raw-inputs", cwd=tmp_path, status=2)
    assert f"'x0' holds {value}, which does not fit" in last_line(done)


def test_a_raw_range_is_checked_kept_and_stored_only_if_given(tmp_path):
    counts_model(tmp_path)
    assert "raw_range" not in (tmp_path / "model.json").read_text()
    assert counts_model(tmp_path, (0, 255)).encoder.select([0])[0].raw_range == (0, 255)
    stored = json.loads((tmp_path / "model.json").read_text())
    for wrong, message in ([255, 0], "rising"), ([0, 31], "'x0' holds 49"):
        stored["encoder"]["raw_range"] = wrong
        (tmp_path / "model.json").write_text(json.dumps(stored))
        assert message in pisigma("inspect", tmp_path / "model.json", status=2).stderr


# Options


@pytest.mark.parametrize(
    ("arguments", "option"),
    [
        ("export model.json --c --lanes 4", "--lanes"),
        ("export model.json --c --no-dsp", "--no-dsp"),
        ("export model.json --mem --name x", "--name"),
        ("verilog model.json --out rtl --frozen --no-dsp", "--no-dsp"),
        ("run iris --max-luts 200 --no-dsp", "--no-dsp"),
        ("build --board icebreaker --out out --lanes 257", "from 1 to 256"),
        ("learn model.json rows.csv -o new.json --baud 9600", "--baud"),
    ],
)
def test_an_option_that_cannot_be_honoured_is_refused(tmp_path, arguments, option):
    counts_model(tmp_path)
    write_table(tmp_path / "rows.csv", [[10], [20]], [1.5, 2.5])
    assert option in last_line(pisigma(*arguments.split(), cwd=tmp_path, status=2))


# Tools that die


def test_a_limit_on_file_sizes_ends_run_with_one_line(tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (12 * 1024, 12 * 1024))

    # Fill the WebAssembly runtime's cache first: an entry that is cut short would block it from then on.
    counts_model(tmp_path)
    pisigma("verilog", "model.json", "--out", "rtl", cwd=tmp_path)
    # So too the kernels' cache.
    pisigma("train", "iris", *QUICK, cwd=tmp_path)
    done = pisigma("run", "iris", *QUICK, cwd=tmp_path, status=1, preexec_fn=limit)
    assert "File too large" in last_line(done) and "wasmtime" not in done.stderr


@pytest.mark.parametrize(
    ("tool", "script", "cause"),
    [
        ("iverilog", "kill -KILL $$", "iverilog was killed by signal 9"),
        ("vvp", "kill -SEGV $$", "Icarus was killed by signal 11"),
        (
            "iverilog",
            "printf 'In a:\\na: error: b\\nc: No space left on device\\n' >&2; exit 1",
            "No space left",
        ),
    ],
)
def test_a_dying_tool_gives_its_cause(tmp_path, tool, script, cause):
    counts_model(tmp_path)
    write_table(tmp_path / "rows.csv", [[10], [20]])
    (tmp_path / tool).write_text(f"#!/bin/sh\n{script}\n")
    (tmp_path / tool).chmod(0o755)
    environment = os.environ | {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    done = pisigma("sim", "model.json", "rows.csv", cwd=tmp_path, status=1, env=environment)
    assert cause in last_line(done)


def test_a_dying_compiler_gives_one_line(monkeypatch):
    monkeypatch.setenv("CXX", r"""sh -c 'printf "In a:\\na: error: b\\n  ^\\n" >&2; exit 1'""")
    with pytest.raises(CheckError, match=r"^the C\+\+ compiler sh failed with status 1: a: error: b$"):
        compile_design(
            ["read_verilog top.v"], {"top.v": "module top(input a, output b); assign b = a; endmodule"}
        )


def test_a_tool_that_misses_its_own_failed_write_is_caught(tmp_path):
    code = """if True:
        import pathlib, resource
        from pisigma.support.tools import run_tool
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
        run_tool("packer", ["sh", "-c", "head -c 9000 /dev/zero > out.bin; true"], pathlib.Path.cwd())
    """
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert re.search("packer could not write .* File too large$", done.stderr)
