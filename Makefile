PYTHON ?= python3
export PATH := $(CURDIR)/.venv/bin:$(PATH)
# The tests start Python hundreds of times, and it would compile the code anew each time.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test lint pytest install bench gpu peer-check

run: install
	.venv/bin/dvc repro

test: install
	$(MAKE) --jobs 2 lint pytest

lint:
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports --no-cache

pytest:
	.venv/bin/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	test -x .venv/bin/pip || $(PYTHON) -m venv .venv
	.venv/bin/pip install --constraint constraints.txt --editable '.[dev]'
	touch $@

# docs/performance.md explains WORKSPACE, PARTS, TABLE, POSTS and ITEMS.
bench: install $(if $(filter autoencoders objective,$(or $(PARTS),objective)),.venv-peer/installed)
	.venv/bin/python -m benchmarks.run "$(or $(WORKSPACE),$(error Give WORKSPACE=a workspace where dvc repro has run))" $(PARTS) \
		$(if $(TABLE),--table "$(TABLE)") $(if $(POSTS),--posts "$(POSTS)") $(if $(ITEMS),--items $(ITEMS))

# It installs nothing, so that it runs where there is no network. docs/scaling.md describes it.
gpu:
	python -m benchmarks.gpu $(PARTS)
	python -m pytest tests/test_autoencoders.py tests/test_mvir.py -k cuda

peer-check: .venv-peer/installed
	.venv-peer/bin/python -m benchmarks.peer_losses

# The peer needs old libraries, so it gets an environment of its own.
.venv-peer/installed: benchmarks/peer-requirements.txt
	test -x .venv-peer/bin/pip || $(PYTHON) -m venv .venv-peer
	.venv-peer/bin/pip install --requirement benchmarks/peer-requirements.txt
	.venv-peer/bin/pip install --no-deps multiviewae==1.1.5 'setuptools<70'
	touch $@
