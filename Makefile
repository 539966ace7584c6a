PYTHON ?= python3
BIN := .venv/bin
export DENO_NO_UPDATE_CHECK := 1

.PHONY: install demo test test-lowest lint docs bench

install: .venv/installed
	@echo "drjax is installed. In each new terminal, first run: source .venv/bin/activate"

.venv/installed: pyproject.toml requirements.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --no-compile -r requirements.txt -e .
	touch $@

.venv/installed-%: .venv/installed
	$(BIN)/python -m pip install --quiet --no-compile -r requirements.txt -e '.[$*]'
	touch $@

demo: install
	$(BIN)/python launch.py --config=configs/demo.py

test: .venv/installed-dev
	$(BIN)/python -m pytest --numprocesses=2 --dist=loadfile --durations=10

# The tests that train nothing, on Python 3.11 and the lowest versions that pyproject.toml allows.
LOWEST ?= .venv/lowest
QUICK := tests/fundus tests/stats tests/scoring tests/data tests/test_files.py \
	tests/model/test_heads.py tests/training/test_checkpoints.py tests/inference/test_shipped_model.py \
	tests/cli/test_predict.py tests/cli/test_embed.py tests/cli/test_evaluate.py
test-lowest: .venv/installed-dev
	$(BIN)/uv venv --quiet --clear --python 3.11 $(LOWEST)
	$(BIN)/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct -r pyproject.toml
	$(BIN)/uv pip install --quiet --python $(LOWEST) --editable . hatchling hypothesis pytest scikit-image
	$(LOWEST)/bin/python -m pytest $(QUICK)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/deno lint --quiet
	$(BIN)/deno fmt --quiet --check
	$(BIN)/mypy

# A broken link, a broken anchor or a page outside the navigation is a warning, and so fails.
docs: .venv/installed-dev
	$(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning docs build/docs
	@echo "The manual is in build/docs/index.html"

bench: .venv/installed-bench
	$(BIN)/python benchmarks/run.py
