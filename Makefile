PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
WITH_RAY := .venv/.with-ray
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt
# For other platforms, mypy skips the dependencies, which take most of its time, and the errors that their absence causes.
STANDARD_LIBRARY_ONLY := --no-site-packages --no-warn-return-any --no-warn-unused-ignores --allow-subclassing-any \
	--allow-untyped-decorators

.PHONY: demo install install-ray test test-slow test-with-demo test-deployments test-other-slow
.PHONY: lint typecheck coverage constraints wheel-check check bench gpu-check scale stack

demo: $(INSTALLED)
	$(BIN)/facetsum demo

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(PIP) --upgrade pip
	$(PIP) --editable '.[dev]'
	touch $@

install-ray: $(WITH_RAY)

$(WITH_RAY): $(INSTALLED)
	$(PIP) --editable '.[dev,ray]'
	touch $@

# Prefect, PostgreSQL, SeaweedFS and two workers, as processes on loopback. Needs micromamba.
stack: $(INSTALLED)
	$(BIN)/python infra/native.py

test: $(INSTALLED)
	$(BIN)/pytest -m 'not slow'

# Needs Chromium and llama-server on the PATH, micromamba for the stack, and the Python of .python-version for Ray.
# The tests on real reviews run where FACETSUM_DATA names their directory.
test-slow: $(WITH_RAY)
	$(BIN)/pytest -m slow $(TESTS)

# CI's partition of all the tests. Only the first process builds the demo's workspace.
test-with-demo: $(WITH_RAY)
	COVERAGE_FILE=.coverage-$@ $(BIN)/pytest -m 'not slow or demo'

test-deployments: $(WITH_RAY)
	COVERAGE_FILE=.coverage-$@ $(BIN)/pytest -m 'slow and not demo' tests/deployments

test-other-slow: $(WITH_RAY)
	COVERAGE_FILE=.coverage-$@ $(BIN)/pytest -m 'slow and not demo' --ignore tests/deployments

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

# mypy and import-linter cannot follow the mapping of flows/ and tasks/ into the package, so they read an installed copy.
typecheck: $(INSTALLED)
	rm -rf build
	$(PIP) --no-deps --target build/typed .
	cd build/typed && ../../$(BIN)/lint-imports --config ../../pyproject.toml --no-cache
	cd build/typed && ../../$(BIN)/mypy --config-file ../../pyproject.toml --cache-dir ../../.mypy_cache facetsum
	cd build/typed && for platform in win32 darwin; do \
		../../$(BIN)/mypy --config-file ../../pyproject.toml --cache-dir ../../.mypy_cache/$$platform \
			--platform $$platform $(STANDARD_LIBRARY_ONLY) facetsum || exit; \
	done

# The lines that `make test` runs in its own process. The HTML report is build/coverage/index.html.
coverage: $(INSTALLED)
	$(BIN)/pytest -m 'not slow' --cov --cov-report=term --cov-report=html:build/coverage

# Pins every package, on every platform, to the latest release that pyproject.toml accepts.
constraints: $(INSTALLED)
	$(BIN)/uv pip compile pyproject.toml --all-extras --universal --upgrade --python-version $(shell cat .python-version) \
		--no-annotate --custom-compile-command 'make constraints' --quiet --output-file constraints.txt

wheel-check: $(INSTALLED)
	.ci/wheel-check

check: lint typecheck test test-slow wheel-check

# DATA is the directory of research data. WORKSPACE was trained on its hotels, or the row `hotels` creates it.
bench: $(INSTALLED)
	$(if $(and $(WORKSPACE),$(DATA)),,$(error Usage: make bench WORKSPACE=DIR DATA=DIR [ROWS=...]))
	$(PIP) --editable '.[dev,bench]'
	$(BIN)/python -m benchmarks.speed '$(WORKSPACE)' '$(DATA)' $(ROWS)

# Compares the CUDA paths with the CPU's results, and times them.
gpu-check: $(INSTALLED)
	$(BIN)/python -m benchmarks.gpu $(ARGUMENTS)

# Train and evaluate on the paper's scale of corpus. It uses a GPU if there is one, and is shortened if not.
scale: $(INSTALLED)
	$(if $(and $(FOLDER),$(DATA)),,$(error Usage: make scale FOLDER=DIR DATA=DIR))
	$(BIN)/python -m benchmarks.scale '$(DATA)/hotels' '$(FOLDER)' --reviews 1140000 --paper-pairs \
		--references '$(DATA)/space/test.json'
