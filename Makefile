PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m uv pip install --quiet --python $(BIN)/python --constraints constraints.txt
PROJECT := pyproject.toml core/pyproject.toml constraints.txt

LOWEST := $(VENV)/lowest
# The tests that exercise the most of our libraries in the least time. ARGS=tests runs them all.
LOWEST_TESTS := tests/endpoints tests/metrics tests/testsets tests/api/test_rest.py \
	tests/tracking/test_agents.py tests/tracking/test_evidence.py tests/tracking/test_log.py tests/tracking/test_plans.py \
	tests/execution/test_cli.py tests/execution/test_python.py tests/analysis/test_gate.py \
	tests/storage/test_released.py tests/storage/test_schema.py tests/tree/test_tree_page.py \
	--ignore-glob='*/test_page*.py' -k 'not (browser or test_returned or test_uploading_again or test_limits)'

# The tests start many processes, and each would compile the source anew.
unexport PYTHONDONTWRITEBYTECODE

# Each of these folders tests against real libraries or programs, in an environment of its own.
INTEGRATIONS := $(patsubst tests/integration/%/requirements.txt,%,$(wildcard tests/integration/*/requirements.txt))

.PRECIOUS: $(VENV)/integration/%/.ready
.PHONY: demo test test-slow test-core test-lowest test-integration lint docs benchmark constraints

demo: $(VENV)/.app  ## Open the dashboard on a sample workspace
	$(BIN)/branchmark demo $(ARGS)

test: $(VENV)/.dev  ## Run the tests
	$(BIN)/pytest -n auto --dist worksteal -m 'not slow' $(ARGS)

test-slow: $(VENV)/.dev  ## Run the rest: most browser tests beyond the main jobs, and some that kill processes
	$(BIN)/pytest -n auto --dist worksteal -m slow $(ARGS)

test-core: $(VENV)/.dev  ## Install the core alone, and check its size and what it can do
	$(BIN)/pytest -rP tests/installs/core_alone.py

test-lowest: $(LOWEST)/.ready  ## Run the core's tests on the lowest versions that we allow
	$(LOWEST)/bin/pytest -n auto --dist worksteal $(or $(ARGS),$(LOWEST_TESTS))

test-integration: $(INTEGRATIONS:%=test-integration-%)  ## Run the slow tests against other people's software

test-integration-%: $(VENV)/integration/%/.ready
	$(VENV)/integration/$*/bin/pytest tests/integration/$* $(ARGS)

# DeepEval's plugin would start its telemetry before the tests can turn that off.
test-integration-libraries: export PYTEST_ADDOPTS = -p no:deepeval

lint: $(VENV)/.dev  ## Check style, types and the import layers
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.dev  ## Write the generated pages of the manual
	$(BIN)/python -m docs.generate

benchmark: $(VENV)/.dev  ## Time Branchmark beside its peers
	$(BIN)/python -m benchmarks $(ARGS)

constraints: $(BIN)/uv  ## Pin the newest versions that pyproject.toml allows
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --extra dev --no-header --no-annotate pyproject.toml > constraints.txt

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Branchmark needs Python 3.11 or later. Try: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv

$(VENV)/.app: $(PROJECT) | $(BIN)/uv
	$(INSTALL) --compile-bytecode --editable .
	@touch $@

$(VENV)/.dev: $(PROJECT) | $(BIN)/uv
	$(INSTALL) --compile-bytecode --editable '.[dev]'
	@touch $@ $(VENV)/.app

$(LOWEST)/.ready: $(PROJECT) | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip compile --quiet --python $(LOWEST) --resolution lowest-direct --extra cluster pyproject.toml > $(LOWEST)/pins.txt
	$(BIN)/uv pip install --quiet --python $(LOWEST) --constraints $(LOWEST)/pins.txt --editable '.[test]'
	@touch $@

$(VENV)/integration/%/.ready: tests/integration/%/requirements.txt $(PROJECT) | $(BIN)/uv
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python $(@D)
	$(BIN)/uv pip install --quiet --python $(@D) --editable '.[test]' --requirements $<
	@touch $@
