PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo test test-guests test-wheel lint bench

setup: .venv/installed
	$(BIN)/pollbench provision

demo: setup
	$(BIN)/pollbench run quickstart

test: setup .venv/test-tools
	$(BIN)/pytest

test-guests: setup .venv/test-tools
	$(BIN)/pytest -m guests

test-wheel: setup .venv/test-tools
	PATH="$(CURDIR)/$(BIN):$$PATH" tools/check-wheel

bench: setup
	$(BIN)/python -m benchmarks $(ONLY)

lint: setup .venv/test-tools .venv/lint-tools
	PATH="$(CURDIR)/$(BIN):$$PATH" tools/lint

.venv/installed: pyproject.toml
	@PYTHON=$(PYTHON) tools/make-venv
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/%-tools: .venv/installed
	$(BIN)/pip install --quiet --editable '.[$*]'
	@touch $@
