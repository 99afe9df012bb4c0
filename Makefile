PYTHON ?= python3
BIN := .venv/bin
# For the tests of `symvqa.torch`. On Linux, add `--index-url https://download.pytorch.org/whl/cpu` to leave out CUDA.
TORCH ?= torch==2.13.0

.PHONY: demo test test-long test-optimised docs lint wheel wheel-works joint-install

demo: .venv/installed
	$(BIN)/symvqa run examples/programs/more_reds.svq --scenes examples/scene.json
	$(BIN)/symvqa generate --out .venv/demo --scenes 200 --overwrite
	$(BIN)/symvqa eval --questions .venv/demo/questions.json --scenes .venv/demo/scenes.json
	$(BIN)/symvqa generate --out .venv/demo-image --scenes 1 --images --overwrite
	$(BIN)/symvqa ask .venv/demo-image/images/CLEVR_train_000000.png "How many shiny things are behind the frontmost object?"

test: .venv/installed-dev
	$(BIN)/pytest -q -n 2 --dist loadfile --no-loadscope-reorder

test-long: .venv/installed-dev
	$(BIN)/pytest -q -n 2 --dist loadfile -m long

# The other tests compile without XLA's optimisations, which users have.
test-optimised: .venv/installed-dev
	JAX_DISABLE_MOST_OPTIMIZATIONS=0 XLA_FLAGS= $(BIN)/pytest -q -n 2 --dist loadfile tests/executor tests/exact

docs: .venv/installed-dev
	$(BIN)/mkdocs build --strict

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel: .venv/installed-dev
	rm -rf dist
	$(BIN)/python -m build --no-isolation --outdir dist

wheel-works: wheel
	.ci/wheel-works

joint-install: wheel
	.ci/joint-install

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | .venv/pyvenv.cfg
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | .venv/pyvenv.cfg
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --editable '.[dev]'
	$(BIN)/pip install --quiet --no-compile $(TORCH)
	touch $@ .venv/installed
