PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test verify lint bench

demo: $(VENV)/.base
	$(BIN)/jaxfem demo

test: $(VENV)/.dev
	$(BIN)/pytest -n 2 --ignore tests/verification

verify: $(VENV)/.dev
	$(BIN)/pytest -n 2 tests/verification

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.bench
	$(BIN)/python benchmarks/explicit_step.py
	$(BIN)/python benchmarks/basis.py
	$(BIN)/python benchmarks/waisted_bar.py

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.dev $(VENV)/.bench: $(VENV)/.%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
