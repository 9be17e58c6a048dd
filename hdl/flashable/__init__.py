"""The flashable core, which takes new models with no synthesis."""
