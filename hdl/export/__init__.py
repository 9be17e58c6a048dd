"""The files that users get: Verilog, its testbench and data sheet, and the C header."""
