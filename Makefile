PYTHON ?= python3
BIN := .venv/bin

.PHONY: quickstart test lint benchmark gpu

quickstart: .venv/installed
	$(BIN)/python -m harness experiment=quickstart

test: .venv/installed
	$(BIN)/pytest --numprocesses auto --maxprocesses 8

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: .venv/peers-installed
	$(BIN)/python -m benchmarks.speed peers

gpu: .venv/peers-installed
	$(BIN)/pytest tests/gpu
	$(BIN)/python -m benchmarks.speed gpu

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[test]"
	touch $@

.venv/peers-installed: .venv/installed
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[benchmark]"
	touch $@
