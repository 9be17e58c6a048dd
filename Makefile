# Paths are relative, so the checkout's own path may hold spaces.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-all lint

demo: .venv/demo.done
	$(BIN)/pisigma run digits --out out

test: .venv/test.done
	$(BIN)/pytest -n auto --dist worksteal -m 'not thorough'

test-all: .venv/test.done
	$(BIN)/pytest -n auto --dist worksteal

lint: .venv/test.done
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright

.venv/demo.done: pyproject.toml | packages-demo
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --no-compile --editable '.[mpich]'
	touch $@

.venv/test.done: .venv/demo.done | packages-test
	$(BIN)/python -m pip install --quiet --no-compile --editable '.[fpga,dev,bench]'
	touch $@

packages-%:
	@PYTHON='$(PYTHON)' sh scripts/system-packages.sh $*
