# Each target sets up what it needs. Pass arguments with ARGS, as in `make run ARGS=photo.jpg`.
BIN := .venv/bin

.PHONY: run test bench check screenshots looks

run:
	@bash .ci/setup video
	$(BIN)/python -P -m convscope $(ARGS)

test:
	@bash .ci/setup dev
	QT_QPA_PLATFORM=offscreen $(BIN)/python -m pytest $(ARGS)

bench:
	@bash .ci/setup bench
	PYTHONPATH=tests $(BIN)/python -m benchmarks $(ARGS)

check:
	@bash .ci/setup dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

screenshots:
	@bash .ci/setup dev
	PYTHONPATH=tests $(BIN)/python -m screenshots

looks:
	@bash .ci/setup dev
	$(BIN)/python tests/looks.py $(ARGS)
