// A core inside your own Verilog design: it sorts flowers, and on request swaps in another model from a ROM.
// The widths and the number of words come from the data sheet, flower.md.
module sorter (
  input clk,
  input rst,
  input [7:0] millimetres,
  input reading_valid,
  output reading_ready,
  input update,
  output updating,
  output refused,
  output [7:0] species,
  output species_valid
);
  localparam WORDS = 640;

  reg [15:0] rom [0:WORDS - 1];
  initial $readmemh("retrained.mem", rom);

  reg [9:0] address;
  reg writing, switching;
  wire busy;
  assign updating = writing | switching | busy;

  // Rows go on being sorted with the old model while the spare bank is written.
  always @(posedge clk) begin
    address <= writing ? address + 10'd1 : 10'd0;
    writing <= !rst && (writing ? address != WORDS - 1 : update && !updating);
    switching <= !rst && writing && address == WORDS - 1;
  end

  wire [31:0] answer;
  wire answer_valid, answer_last;
  assign species = answer[31:24];
  assign species_valid = answer_valid & answer_last;

  flower classifier (
    .clk(clk),
    .rst(rst),
    .s_axis_tdata({16'd0, millimetres}),
    .s_axis_tvalid(reading_valid),
    .s_axis_tready(reading_ready),
    .m_axis_tdata(answer),
    .m_axis_tvalid(answer_valid),
    .m_axis_tready(1'b1),
    .m_axis_tlast(answer_last),
    .load_address(address),
    .load_data(rom[address]),
    .load_write(writing),
    .load_switch(switching),
    .load_busy(busy),
    .load_bank(),
    .load_refused(refused)
  );
endmodule
