// Sends the rows of readings.mem, updates the model, and sends them again. It prints each class.
module sorter_tb;
  parameter READINGS = 4;

  reg [7:0] readings [0:READINGS - 1];
  reg clk = 0, rst = 1, valid = 0, update = 0;
  reg [7:0] millimetres = 0;
  wire ready, updating, refused, species_valid;
  wire [7:0] species;
  integer index;

  sorter sorter (clk, rst, millimetres, valid, ready, update, updating, refused, species, species_valid);

  always #5 clk = !clk;
  always @(posedge clk) if (species_valid) $display("class %0d", species);

  task send_rows;
    for (index = 0; index < READINGS; index = index + 1) begin
      millimetres = readings[index];
      valid = 1;
      while (!ready) @(negedge clk);
      @(negedge clk) valid = 0;
    end
  endtask

  initial begin
    $readmemh("readings.mem", readings);
    @(negedge clk) rst = 0;
    send_rows;
    update = 1;
    @(negedge clk) update = 0;
    while (updating) @(negedge clk);
    if (refused) $display("the image was refused");
    send_rows;
    #2000 $finish;
  end
endmodule
