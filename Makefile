PYTHON_VERSION := $(file < .python-version)
PYTHON ?= python$(PYTHON_VERSION)
BIN := .venv/bin
PINNED := install --quiet --constraint constraints.txt
INSTALL := $(BIN)/uv pip $(PINNED) --python $(BIN)/python --editable

PAGE := services/workstation/page
NPM := npm --prefix $(PAGE)

BUILD_IMAGE := docker build --file deploy/Dockerfile --tag parfocal:local .
OTHER_IMAGES = $(shell awk '/^    image: / {print $$2}' deploy/compose.yaml)

.PHONY: demo install deploy images page tools test chaos lint bench peers pin

demo: .venv/product
	$(BIN)/parfocal demo --open $(ARGS)

install: .venv/product

# Every container is replaced: compose does not notice a new certificate or configuration file,
# and an upgrade needs the old release gone. The site stays up until every image is at hand.
deploy:
	@python3 deploy/configure.py $(ARGS)
	chmod -R a+rX deploy/config
	$(if $(IMAGES),docker load --input '$(IMAGES)',$(BUILD_IMAGE))
	cd deploy && docker compose pull --policy missing
	cd deploy && docker compose down --remove-orphans
	cd deploy && docker compose up --detach --wait
	@cd deploy && docker compose logs --no-log-prefix workstation | grep -v '^{'

# For `make deploy IMAGES=parfocal-images.tar` on a host with no internet.
images:
	$(BUILD_IMAGE)
	for image in $(OTHER_IMAGES); do docker pull $$image || exit; done
	docker save --output parfocal-images.tar parfocal:local $(OTHER_IMAGES)

page: .venv/dev
	$(NPM) run --silent build

tools: .tools/ready

test: page
	OMP_NUM_THREADS=1 OPENCV_FOR_THREADS_NUM=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 \
		--dist loadfile --no-loadscope-reorder $(ARGS)

chaos: .venv/dev
	$(BIN)/python -m tests.chaos $(ARGS)

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/python -m parfocal_workstation > $(PAGE)/openapi.json
	$(NPM) run --silent check

bench: .venv/dev
	$(BIN)/python -m benchmarks $(ARGS)

# The peers that are too large to install unasked.
peers: .venv/dev
	$(INSTALL) '.[peers]'

pin: .venv/dev
	$(BIN)/uv pip compile --quiet --universal --python-version $(PYTHON_VERSION) --extra dev \
		--no-annotate $(ARGS) \
		--custom-compile-command 'make pin' --output-file constraints.txt pyproject.toml

# The servers and tools of the hospital deployment that Debian lacks, for its tests.
.tools/ready:
	micromamba create --quiet --yes --prefix $(CURDIR)/.tools --override-channels \
		--channel conda-forge rabbitmq-server=4.2 docker-compose=5 caddy=2.11
	touch $@

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip $(PINNED) uv

.venv/product: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) .
	touch $@

.venv/dev: pyproject.toml constraints.txt $(PAGE)/package-lock.json | $(BIN)/uv
	$(INSTALL) '.[dev]'
	$(NPM) ci --ignore-scripts
	touch $@ .venv/product
