PYTHON ?= $(firstword $(shell for p in python3 python3.11 python3.12 python3.13 python3.14 python; do \
	$$p -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$p && break; done) python3)
UV ?= $(shell command -v uv 2>/dev/null)

# The tests start hundreds of processes, and each would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

BIN := .venv/bin
INSTALLED := .venv/.installed
PACKAGE := --quiet --constraint constraints.txt --editable '.[dev]'
# $(call require_python,INTERPRETER,ADVICE)
require_python = $(1) -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || { \
	echo "Gauntlet needs Python 3.11 or later, but $(1) is $$($(1) -V 2>/dev/null || echo 'not usable'). $(2)" >&2; \
	exit 1; }

.PHONY: help install demo test trials agents oracle scans lint docs bench

help:
	@echo 'make demo     find the bugs in the demo service'
	@echo 'make test     run the tests (ARGS="-k barrier" goes to pytest)'
	@echo 'make trials   run the long tests, and those against third-party programs'
	@echo 'make agents   check agents on two frameworks against a ledger, with every policy, pace and schema'
	@echo 'make oracle   check the serial oracle on 5,000 generated services (ARGS="200 1000": count, first seed)'
	@echo 'make scans    scan the market and its fixed twin five times each (ARGS="1 traffic": once, from a recording)'
	@echo 'make lint     check style, types and import layers'
	@echo 'make docs     write the tables of flags in docs/commands.md'
	@echo 'make bench    run the benchmarks (ARGS=burst picks one)'
	@echo 'make install  only set up .venv, which the others do by themselves'

install: $(INSTALLED)

demo: $(INSTALLED)
	$(BIN)/gauntlet demo $(ARGS)

test: $(INSTALLED)
	$(BIN)/python -m pytest -n 3 --dist loadgroup -m 'not trial' $(ARGS)

trials: $(INSTALLED)
	$(BIN)/python -m pytest -n 3 --dist loadgroup -m 'trial and not agents' $(ARGS)

agents: $(INSTALLED)
	$(BIN)/python -m pytest -n 6 tests/chaos/frameworks $(ARGS)

oracle: $(INSTALLED)
	$(BIN)/python -m tests.judge.serial.generated.sweep $(ARGS)

scans: $(INSTALLED)
	$(BIN)/python -m tests.scanner.market_trial $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(INSTALLED)
	$(BIN)/python -m tests.docs.flags

bench: $(INSTALLED)
	UV='$(UV)' .ci/install-peers
	$(BIN)/python -m loadtests $(ARGS)

$(BIN)/python:
	@$(call require_python,$(PYTHON),Name a newer one: make PYTHON=/path/to/python3.11)
	$(if $(UV),$(UV) venv --quiet --python "$$($(PYTHON) -c 'import sys; print(sys.executable)')",$(PYTHON) -m venv) .venv

$(INSTALLED): pyproject.toml constraints.txt | $(BIN)/python
	@$(call require_python,$(BIN)/python,Remove .venv and run make again.)
ifneq ($(UV),)
	$(UV) pip install --python $(BIN)/python $(PACKAGE)
else
	@# An environment that uv made has no pip.
	@$(BIN)/python -m pip --version >/dev/null 2>&1 || $(BIN)/python -m ensurepip >/dev/null
	$(BIN)/python -m pip install --disable-pip-version-check $(PACKAGE)
endif
	@touch $@
