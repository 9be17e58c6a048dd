"""A self-checking Verilog testbench that holds its own vectors."""

from ..assembly import Assembly
from ..lib.verilog import ports_of

_MOST_ROWS, _FEWEST_ROWS, _CYCLES = 64, 4, 200_000

_TEMPLATE = """\
// Checks {name} against answers from the software model, with stalls on both streams. It prints
// PASS, or stops with FAIL and a non-zero status. For example:
//   iverilog -o check {name}.v {name}_tb.v && vvp check
module {name}_tb;
  localparam ROWS = {rows}, BEATS_IN = {beats_in}, BEATS_OUT = {beats_out}, TIME_OUT = {time_out};

  reg [{in_top}:0] stimulus [0:ROWS * BEATS_IN - 1];
  reg [{out_top}:0] expected [0:ROWS * BEATS_OUT - 1];
  integer sent = 0, received = 0, waited = 0;

  reg clk = 0, rst = 1, s_axis_tvalid = 0;
  reg [15:0] noise = 16'hace1;
  wire [{in_top}:0] s_axis_tdata = stimulus[sent % (ROWS * BEATS_IN)];
  wire [{out_top}:0] m_axis_tdata;
  wire s_axis_tready, m_axis_tvalid, m_axis_tlast;
  wire m_axis_tready = noise[3] | noise[9];
  wire taken = s_axis_tvalid & s_axis_tready;

  {name} core (
{connections}
  );

  initial forever #5 clk = !clk;

  always @(posedge clk) begin
    rst <= 0;
    noise <= {{noise[14:0], noise[15] ^ noise[13] ^ noise[12] ^ noise[10]}};
    waited <= waited + 1;
    if (taken) sent <= sent + 1;
    if (!rst && (taken || !s_axis_tvalid))
      s_axis_tvalid <= (noise[0] | noise[6]) && sent + (taken ? 1 : 0) < ROWS * BEATS_IN;
    if (!rst && m_axis_tvalid && m_axis_tready) begin
      if (m_axis_tdata !== expected[received] || m_axis_tlast !== ((received + 1) % BEATS_OUT == 0))
        $fatal(1, "FAIL: row %0d, beat %0d is %h, not %h", received / BEATS_OUT + 1,
               received % BEATS_OUT + 1, m_axis_tdata, expected[received]);
      else if (received == ROWS * BEATS_OUT - 1) begin
        $display("PASS: %0d rows", ROWS);
        $finish;
      end
      received <= received + 1;
      waited <= 0;
    end
    if (waited == TIME_OUT) $fatal(1, "FAIL: no answer to row %0d", received / BEATS_OUT + 1);
  end

  initial begin
{vectors}
  end
endmodule
"""


def testbench(assembly: Assembly) -> str:
    core, packing = assembly.core, assembly.core.packing
    rows = assembly.extreme_rows(min(max(_CYCLES // core.cycles_per_row, _FEWEST_ROWS), _MOST_ROWS))
    sent, expected = packing.pack(rows.sent), packing.expected(assembly.model.network.scores(rows.encoded))
    vectors = [
        f"    {array}[{index}] = {_literal(beat, width)};"
        for array, width, packets in (
            ("stimulus", packing.input_width, sent),
            ("expected", packing.result_width, expected),
        )
        for index, beat in enumerate(beat for packet in packets for beat in packet)
    ]
    connections = []
    for port, (direction, width) in ports_of(core).items():
        unused = f"{width}'d0" if direction == "input" else ""
        connections.append(
            f"    .{port}({port if port.startswith(('clk', 'rst', 's_axis_', 'm_axis_')) else unused})"
        )
    return _TEMPLATE.format(
        name=assembly.options.name,
        rows=len(sent),
        beats_in=len(sent[0]),
        beats_out=len(expected[0]),
        time_out=4 * (core.cycles_per_row + core.latency) + 1000,
        in_top=packing.input_width - 1,
        out_top=packing.result_width - 1,
        connections=",\n".join(connections),
        vectors="\n".join(vectors),
    )


def _literal(value: int, width: int) -> str:
    """Simulators limit the length of a number, so a wide one is a concatenation."""
    sizes = [(low, min(width - low, 256)) for low in reversed(range(0, width, 256))]
    parts = [f"{size}'h{value >> low & (1 << size) - 1:0{size // 4}x}" for low, size in sizes]
    return parts[0] if len(parts) == 1 else "{" + ", ".join(parts) + "}"
