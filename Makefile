PYTHON ?= python3
PEER_PYTHON ?= python3.12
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

.venv/installed: pyproject.toml constraints.txt .venv/gensim/setup.py
	.venv/bin/uv pip install --python .venv --constraints constraints.txt .venv/gensim --editable '.[dev]'
	touch $@

.venv/bin/uv:
	test -x .venv/bin/pip || $(PYTHON) -m venv .venv
	.venv/bin/pip install --constraint constraints.txt uv

# gensim has no wheel past Python 3.13, and the C files in its source archive are too old to compile. Without them it
# generates new ones. The archive lacks what its Levenshtein index is generated from, so that is left out.
.venv/gensim/setup.py: | .venv/bin/uv
	.venv/bin/pip download --constraint constraints.txt --no-deps --no-binary gensim --dest $(@D) gensim
	tar --extract --file $(@D)/gensim-*.tar.gz --directory $(@D) --strip-components 1 --exclude '*.c' --exclude '*.cpp'
	sed --in-place '/fastss\|\.levenshtein/d' $@ $(@D)/gensim/similarities/__init__.py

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

# The peer needs NumPy 1, which ends at Python 3.12, so it gets an environment of its own.
.venv-peer/installed: benchmarks/peer-requirements.txt
	test -x .venv-peer/bin/pip || $(PEER_PYTHON) -m venv .venv-peer
	.venv-peer/bin/pip install --requirement benchmarks/peer-requirements.txt
	.venv-peer/bin/pip install --no-deps multiviewae==1.1.5 'setuptools<70'
	touch $@
