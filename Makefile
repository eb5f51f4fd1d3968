# Every target sets up what it needs. `make help` lists them.

PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready
export PYTHON

.DEFAULT_GOAL := help
.PHONY: help run test test-all lint format stubs lock clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  make %-12s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

$(READY): requirements.lock pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Woodfrog needs Python 3.11 or later. Try: make PYTHON=python3.12 ...")'
	@echo "Installing into .venv; the first time takes a few minutes."
	@$(PYTHON) -m venv .venv
	@$(BIN)/pip install --quiet --no-deps --no-compile --requirement requirements.lock
	@$(BIN)/pip install --quiet --no-build-isolation --editable '.[server]'
	@touch $@

run: $(READY) ## Start memory, the embedder and the supervisor (flags: ARGS="--port 7500")
	@exec $(BIN)/woodfrog up $(ARGS)

test: $(READY) ## Run the tests that need no other server
	$(BIN)/pytest -m 'not servers and not slow' $(ARGS)

test-all: $(READY) ## Run the rest: slow tests, and those that need PostgreSQL or Prometheus
	$(BIN)/pytest -m 'servers or slow' $(ARGS)

lint: $(READY) ## Check style, types, import direction, the protos and generated code
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/buf lint
	@rm -rf .tools/stubs && scripts/generate-stubs .tools/stubs
	diff -r -x __pycache__ .tools/stubs/woodfrog/v1 src/woodfrog/v1

format: $(READY) ## Format the code
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

stubs: ## Generate the gRPC stubs from protos/
	scripts/generate-stubs src

clean: ## Remove the environment and the tools; stored memories stay
	rm -rf .venv .tools
