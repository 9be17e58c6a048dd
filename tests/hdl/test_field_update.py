"""A core that is already written takes any later model that suits it, and refuses every other image."""

import re
import subprocess
from dataclasses import replace

import msgspec
import numpy as np
import pytest
from running import (
    gated_network,
    pisigma,
    pisigma_json,
    plain_columns,
    plain_model,
    random_inputs,
    random_network,
    random_sparse,
    write_table,
)

from pisigma.hdl import weight_image
from pisigma.hdl.assembly import Assembly
from pisigma.hdl.options import CoreOptions
from pisigma.model import DenseNetwork, Encoder, InputError, Link, Scaled, Shape, Target, Threshold
from pisigma.sim.verify import verify_assembly

SHAPE = Shape.create(3, 3, [2], links=[Link(0, 5)])
BUILT = plain_model(random_network(SHAPE))
VALUE = plain_model(random_network(Shape.create(3, 0, [2])))
LARGE = plain_model(random_network(Shape.create(3, 3, [4] * 8, links=[Link(1, at) for at in range(9)])))


def with_column(model, **changes):
    first, *others = model.encoder.columns
    return replace(model, encoder=Encoder(8, (msgspec.structs.replace(first, **changes), *others)))


def with_shape(**changes):
    return plain_model(random_network(msgspec.structs.replace(SHAPE, **changes), seed=1))


@pytest.fixture(scope="module")
def cores(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cores")
    for model, out, *options in [
        (BUILT, "raw", "--lanes", 3, "--no-dsp", "--raw-inputs", "--name", "sorter"),
        (BUILT, "rtl"),
        (BUILT, "roomy", "--capacity", 1500, "--bus", "axi-lite"),
        (plain_model(random_network(Shape.create(1, 2, [1]))), "frozen", "--frozen"),
        (VALUE, "value"),
    ]:
        model.save(folder / "model.json")
        pisigma("verilog", "model.json", "--out", out, *options, cwd=folder)
    (folder / "bare.v").write_text(
        re.sub(r"// pisigma .*\n", "", (folder / "rtl/pisigma_core.v").read_text())
    )
    write_table(folder / "rows.csv", random_inputs(SHAPE, 8))
    return folder


@pytest.mark.parametrize(
    ("model", "core"),
    [
        (with_shape(orders=(1, 3), links=(Link(2, -7), Link(1, 0))), "rtl"),
        (with_column(with_shape(orders=(1,)), centre=3.5, scale=0.75, integers=(0, 9)), "raw"),
        (LARGE, "roomy"),
    ],
    ids=["other terms and links", "other scaling", "much larger"],
)
def test_a_later_model_loads_through_the_port(cores, tmp_path, model, core):
    model.save(tmp_path / "new.json")
    result = pisigma_json("sim", tmp_path / "new.json", "rows.csv", "--rtl", core, "--load", cwd=cores)
    assert (result["rows"], result["mismatches"]) == (8, 0)


def with_unit_bits(network, bits, keeps_sign=False):
    arithmetic = msgspec.structs.replace(network.arithmetic, unit_bits=bits, keeps_sign=keeps_sign)
    return msgspec.structs.replace(network, arithmetic=arithmetic)


@pytest.mark.parametrize(
    ("classes", "bits", "options"),
    [
        (3, 8, CoreOptions(capacity="2x")),
        (2, 12, CoreOptions(capacity="2x", lanes=2, dsp=False)),
        (2, 8, CoreOptions(raw_inputs=True)),
        (3, 2, CoreOptions(capacity="2x", lanes=3)),
    ],
)
def test_a_core_for_later_models_takes_gates_and_units_of_either_width(classes, bits, options, tmp_path):
    plain = random_network(Shape.create(6, classes, [2], input_bits=bits))
    gated, narrow = (
        gated_network(5, classes=classes, input_bits=bits, share=0.7),
        plain.arithmetic.narrow_unit_bits,
    )
    for first, then in (narrow, 16), (16, narrow):
        built = plain_model(with_unit_bits(plain, first))
        later = plain_model(with_unit_bits(gated, then, classes == 2 and then == narrow))
        (tmp_path / "core.v").write_text(Assembly(built, options).verilog)
        design = Assembly(later, options, options.layout(built).capacity)
        verify_assembly(
            design, plain_columns(later.network, 8), tmp_path / "core.v", load=True
        ).require_match()


def test_a_plain_core_has_its_width_as_wiring():
    wide = random_network(Shape.create(3, 3, [2]))
    layout = CoreOptions().layout(plain_model(wide))
    assert layout.program.steps == wide.nonzero_weights
    with pytest.raises(InputError, match="unit_bits = 11, not 16; train with --like"):
        layout.program_of(with_unit_bits(wide, 11))


def test_a_raw_core_takes_a_model_whose_inputs_have_a_low_byte(cores, tmp_path):
    features = *BUILT.network.features[:1], *(Scaled(place, 8) for place in range(3)), Threshold(0, 1300)
    network = msgspec.structs.replace(BUILT.network, input_bits=16, features=features)
    columns = [msgspec.structs.replace(c, centre=0.625, scale=1280.0) for c in BUILT.encoder.columns]
    replace(BUILT, encoder=Encoder(16, tuple(columns)), network=network).save(tmp_path / "new.json")
    write_table(tmp_path / "rows.csv", np.arange(-12, 12).reshape(8, 3))
    result = pisigma_json("sim", "new.json", "rows.csv", "--rtl", cores / "raw", "--load", cwd=tmp_path)
    assert result["mismatches"] == 0


def test_a_raw_core_can_scale_a_column_that_its_own_model_only_compares(tmp_path):
    network = random_network(Shape.create(3, 3, [2], links=[Link(0, 5)], input_bits=16))
    weights = network.weights.copy()
    weights[..., 1] = 0
    for name, own in ("old", DenseNetwork(network.shape, weights).sparse()), ("new", network):
        model = plain_model(own)
        first, *others = model.encoder.columns
        encoder = Encoder(16, (msgspec.structs.replace(first, scale=4096.0), *others))
        replace(model, encoder=encoder).save(tmp_path / f"{name}.json")
    pisigma("verilog", "old.json", "--out", "rtl", "--raw-inputs", cwd=tmp_path)
    pisigma("export", "new.json", "--for", "rtl", cwd=tmp_path)


def test_sim_checks_a_file_with_the_capacity_that_it_records(cores, tmp_path):
    """`run --like` writes the earlier model's core around the new model."""
    options, model = CoreOptions(capacity="16x"), with_shape(orders=(3, 4))
    (tmp_path / "core.v").write_text(Assembly(model, options, options.layout(BUILT).capacity).verilog)
    model.save(tmp_path / "new.json")
    result = pisigma_json("sim", "new.json", cores / "rows.csv", "--rtl", "core.v", cwd=tmp_path)
    assert result["mismatches"] == 0


@pytest.mark.parametrize("seed", range(6))
def test_random_networks_load_into_each_others_cores(seed, tmp_path):
    first = random_sparse(seed)
    alike = first.inputs, first.classes, first.arithmetic, first.input_bits
    built, later = plain_model(first), plain_model(random_sparse(seed + 50, *alike))
    options = CoreOptions(lanes=1 + seed % 3, dsp=seed % 2 == 0, capacity="600")
    (tmp_path / "core.v").write_text(Assembly(built, options).verilog)
    design = Assembly(later, options, options.layout(built).capacity)
    verify_assembly(design, plain_columns(later.network, 8), tmp_path / "core.v", load=True).require_match()


@pytest.mark.parametrize("arguments", [["raw"], ["raw/sorter.v", "--mem"], ["raw", "--name", "sorter"]])
def test_export_gives_the_image_of_the_written_core(cores, tmp_path, arguments):
    retrained = with_column(with_shape(), centre=2.0)
    retrained.save(tmp_path / "new.json")
    words = pisigma("export", tmp_path / "new.json", "--for", *arguments, cwd=cores).stdout.splitlines()[1:]
    assert [int(word, 16) for word in words] == weight_image(retrained, 3, dsp=False, raw_inputs=True)


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        (with_column(BUILT, name="other"), ["rtl"], "in its columns;"),
        (replace(BUILT, target=Target("class", ("c001", "c000", "c002"))), ["rtl"], "in its classes;"),
        (with_column(BUILT, centre=0.5), ["rtl"], "in its input encoding (scaling or categories);"),
        (with_column(BUILT, integers=None), ["raw"], "in its input encoding"),
        (
            replace(BUILT, encoder=Encoder(8, BUILT.encoder.columns, (-128, 127))),
            ["raw"],
            "in its raw ports;",
        ),
        (with_shape(unit_shift=SHAPE.unit_shift + 1), ["rtl"], "unit_shift"),
        (with_shape(unit_bits=12), ["roomy"], "unit_bits = 12"),
        (LARGE, ["rtl"], "steps (room for 126; train with --like"),
        (replace(VALUE, target=Target("class", (), 2.0)), ["value"], "in its regression scale;"),
        (BUILT, ["frozen"], "a frozen core"),
        (BUILT, ["bare.v"], "write it again"),
        (BUILT, ["raw", "--lanes", 2], "not written with this --lanes"),
        (BUILT, ["nowhere"], "there is no"),
    ],
)
def test_export_names_what_does_not_suit_the_core(cores, tmp_path, model, arguments, message):
    model.save(tmp_path / "new.json")
    out = tmp_path / "image.mem"
    done = pisigma("export", tmp_path / "new.json", out, "--for", *arguments, cwd=cores, status=2)
    assert message in done.stderr and not out.exists()


@pytest.mark.parametrize(
    ("capacity", "steps", "operands"),
    [(None, 126, 127), ("8x", 254, 127), ("1000", 1022, 127), ("Steps=1100, operands=200", 1534, 255)],
)
def test_the_capacity_fills_whole_ram_blocks(tmp_path, capacity, steps, operands):
    BUILT.save(tmp_path / "model.json")
    asked = ["--capacity", capacity] if capacity else []
    result = pisigma_json("verilog", "model.json", "--out", "rtl", *asked, cwd=tmp_path)
    assert result["capacity"] == {"steps": steps, "operands": operands, "gates": True}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("verilog model.json --out o --capacity lots", "--capacity must be"),
        ("verilog model.json --out o --capacity 999999999", "steps must be"),
        ("verilog model.json --out o --capacity 2x --frozen", "leave out --capacity"),
        ("sim model.json rows.csv --load", "give --rtl"),
    ],
)
def test_bad_options_exit_2(cores, arguments, message):
    assert message in pisigma(*arguments.split(), cwd=cores, status=2).stderr


# Each line of the script is a write, or with the top bit set a switch and then one row.
LOADER = """
module loader;
  reg clk = 0, rst = 1, write = 0, switch = 0, valid = 0;
  reg [47:0] script [0:{lines} - 1];
  reg [47:0] line;
  reg [7:0] reading;
  wire [31:0] answer;
  wire ready, answered, last, refused;
  integer at, beat;
  pisigma_core core (.clk(clk), .rst(rst), .s_axis_tdata(reading), .s_axis_tvalid(valid),
    .s_axis_tready(ready), .m_axis_tdata(answer), .m_axis_tvalid(answered), .m_axis_tready(1'b1),
    .m_axis_tlast(last), .load_address(line[31:24]), .load_data(line[18:0]), .load_write(write),
    .load_switch(switch), .load_refused(refused));
  always #5 clk = !clk;
  always @(posedge clk) if (answered) $write("%0d ", $signed(answer[23:0]));
  initial begin
    $readmemh("script.mem", script);
    @(negedge clk) rst = 0;
    for (at = 0; at < {lines}; at = at + 1) begin
      line = script[at];
      write = !line[47];
      switch = line[47];
      @(negedge clk) switch = 0;
      if (line[47]) begin
        for (beat = 0; beat < 3; beat = beat + 1) begin
          reading = line[8 * beat +: 8];
          valid = 1;
          while (!ready) @(negedge clk);
          @(negedge clk) valid = 0;
        end
        while (!(answered && last)) @(negedge clk);
        @(negedge clk) $display("%0d", refused);
      end
    end
    $finish;
  end
endmodule
"""


def spoiled(rng, model):
    """The (address, word) writes of an image of `model` that is for another core, cut or damaged."""
    words = np.array(weight_image(model))
    addresses, (start, stop) = np.arange(len(words)), np.sort(rng.choice(range(1, len(words)), 2, False))
    match int(rng.integers(13)):
        case 0:
            words = weight_image(with_column(model, centre=rng.normal()))
        case 1:
            words = weight_image(with_column(model, name=f"column {start}"))
        case 2:
            words = weight_image(replace(model, target=Target("class", ("c001", "c000", f"c{start}!"))))
        case 3:
            words = weight_image(model, lanes=int(rng.integers(2, 5)))[: len(words)]
        case 4:
            addresses = addresses[:start]
        case 5:
            addresses, words = addresses[start:], words[start:]
        case 6:
            addresses, words = (np.delete(each, slice(start, stop)) for each in (addresses, words))
        case 7:
            words[rng.integers(len(words))] ^= 1 << rng.integers(19)
        case 8:
            words[start:stop] ^= rng.integers(1, 1 << 16, stop - start)
        case 9:
            words |= 1 << rng.integers(16)
        case 10:
            addresses &= ~(1 << rng.integers(8))
        case 11:
            addresses[[start, stop]] = stop, start
        case 12:
            words = np.delete(words, start)
    return list(zip(addresses, words, strict=False))


def test_a_thousand_wrong_cut_or_damaged_images_never_serve_a_row(tmp_path):
    rng, serving = np.random.default_rng(0), BUILT
    script, expected = [], []
    for turn, row in enumerate(random_inputs(SHAPE, 1020).tolist()):
        model, is_whole = plain_model(random_network(SHAPE, seed=turn + 1)), turn % 51 == 25
        writes = enumerate(weight_image(model)) if is_whole else spoiled(rng, model)
        script += [int(address) << 24 | int(word) for address, word in writes]
        script.append(1 << 47 | int.from_bytes(np.array(row, np.int8).tobytes(), "little"))
        serving = model if is_whole else serving
        expected.append([*serving.network.scores(np.array([row], np.int16))[0].tolist(), int(not is_whole)])
    (tmp_path / "script.mem").write_text("".join(f"{line:x}\n" for line in script))
    (tmp_path / "loader.v").write_text(
        Assembly(BUILT, CoreOptions()).verilog + LOADER.format(lines=len(script))
    )
    subprocess.run(["iverilog", "loader.v"], cwd=tmp_path, check=True)
    printed = subprocess.check_output(["vvp", "a.out"], cwd=tmp_path, text=True, timeout=600)
    assert [list(map(int, line.split())) for line in printed.splitlines()[: len(expected)]] == expected
    assert sum(refused for *_, refused in expected) == 1000
