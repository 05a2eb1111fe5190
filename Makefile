PYTHON ?= $(shell command -v python$(file < .python-version) || echo python3)
BIN := .venv/bin

.PHONY: serve test soak check bench wheel

serve: .venv/installed
	$(BIN)/auricle serve

test: .venv/installed-dev
	$(BIN)/pytest

soak: .venv/installed-dev
	$(BIN)/pytest tests/soak --soak --capture=no --quiet

check: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# make bench ARGS="requests model --data FOLDER". ARGS=--tiny only checks that each section runs.
bench: .venv/installed-bench
	$(BIN)/python -m benchmarks $(ARGS)

wheel: .venv/installed
	$(BIN)/pip wheel --no-deps --wheel-dir dist .

$(BIN)/pip:
	$(PYTHON) -m venv .venv

# An install copies the shipped tasks, so it is done again when they change.
.venv/installed: pyproject.toml $(wildcard adapters_store/*.safetensors) | $(BIN)/pip
	$(BIN)/pip install --editable .
	touch $@

.venv/installed-%: .venv/installed
	$(BIN)/pip install --editable '.[$*]'
	touch $@
