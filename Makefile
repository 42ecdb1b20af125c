# Each target sets up what it needs. Pass arguments with ARGS, as in `make run ARGS=photo.jpg`.
BIN := .venv/bin
ENGINE_TESTS := $(addprefix tests/core/,kernels ops nn training)

.PHONY: run test bounds references bench check screenshots looks

run:
	@bash .ci/setup video
	$(BIN)/python -P -m convscope $(ARGS)

test:
	@bash .ci/setup dev
	QT_QPA_PLATFORM=offscreen $(BIN)/python -m pytest $(ARGS)

bounds:
	@bash .ci/setup dev
	NUMBA_BOUNDSCHECK=1 $(BIN)/python -m pytest $(ENGINE_TESTS) $(ARGS)

references:
	@bash .ci/setup dev,torch
	$(BIN)/python -m pytest tests/references $(ARGS)

bench:
	@bash .ci/setup bench
	PYTHONPATH=tests:tests/helpers $(BIN)/python -m benchmarks $(ARGS)

check:
	@bash .ci/setup dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

screenshots:
	@bash .ci/setup dev
	$(BIN)/python tests/helpers/screenshots.py

looks:
	@bash .ci/setup dev
	$(BIN)/python tests/helpers/looks.py $(ARGS)
