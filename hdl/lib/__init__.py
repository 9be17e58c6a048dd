"""Parts that every core uses: arithmetic, streams, and the way to Verilog and to synthesis."""

DEFAULT_NAME = "pisigma_core"
