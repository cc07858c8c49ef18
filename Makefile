PYTHON ?= python3
VENV ?= .venv
INSTALL = $(VENV)/bin/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: demo install test lint format generate benchmarks pin

demo: install  ## Watch the worker find duplicates, on an embedded broker
	$(VENV)/bin/blockboost demo

install: $(VENV)/.installed  ## Put the blockboost command in .venv/bin

test: lint  ## Lint, check types and run the tests; PYTEST_ARGS picks some
	$(VENV)/bin/python -m pytest $(PYTEST_ARGS)

lint: $(VENV)/.installed-dev
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports --no-cache --no-logo

format: $(VENV)/.installed-dev
	$(VENV)/bin/ruff check --fix .
	$(VENV)/bin/ruff format .

generate: $(VENV)/.installed  ## Refresh the reference pages, the dashboard and the Kubernetes alert rules
	$(VENV)/bin/python -m scripts.generate

benchmarks: $(VENV)/.installed-peers  ## Time the engine beside its peers; BENCHMARK_ARGS picks parts
	$(VENV)/bin/python -m benchmarks $(BENCHMARK_ARGS)

pin:  ## Rewrite constraints.txt with the newest versions that pyproject.toml allows
	$(PYTHON) -m venv --clear build/pin
	build/pin/bin/python -m pip install --quiet --editable ".[dev,peers,registry,vectors]"
	build/pin/bin/python -m pip freeze --exclude-editable > constraints.txt

$(VENV)/bin/python:
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "BlockBoost needs Python 3.11 or later: name one with make PYTHON=...")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(VENV)/bin/python
	$(INSTALL) --editable .
	@touch $@

$(VENV)/.installed-%: pyproject.toml constraints.txt | $(VENV)/bin/python
	$(INSTALL) --editable ".[$*,registry,vectors]"
	@touch $@
