"""The entry point of `python -m pisigma.cli`."""

from .main import main

main()
