# Each target sets up what it needs. Pass arguments with ARGS, as in `make run ARGS=photo.jpg`.
BIN := .venv/bin
ENGINE_TESTS := $(addprefix tests/core/,test_compiler.py test_convolution.py test_gradients.py test_layer_parts.py \
	test_long_sums.py test_pooling.py training/test_optimisers.py training/test_passes.py training/test_trainer.py)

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
