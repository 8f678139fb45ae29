# Each target sets up what it needs in .venv. Pass options to pytest with ARGS, as in: make test ARGS="-k blame"
PYTHON ?= $(shell for name in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$name -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$name && break; done)
JOBS ?= auto
# Tests spend part of their time waiting on daemons, so there is one more worker than there are cores.
WORKERS ?= $(if $(filter auto,$(JOBS)),$(shell expr $$(nproc) + 1),$(JOBS))
SEEDS ?= 20000
BIN := .venv/bin

.PHONY: bench-records bench-waiting bench-kubernetes kubernetes-test
.PHONY: bench bench-scheduling bench-overhead bench-search
.PHONY: test long-test simulate mutants innocents quick lint format demo fuzz fleet systemd-test chaos soak matrix pull-requests forge-rates verdicts
.PHONY: weakening replay-guard wave real-conflicts

test: lint  ## Linters, then every test but the long ones
	$(BIN)/pytest -n $(WORKERS) --dist worksteal -m "not long" $(ARGS)

long-test: .venv/.dev  ## The slower system tests, the demo, fresh installs, a cluster, and short forms of the campaigns
	$(BIN)/pytest -n 2 --dist worksteal -m long $(ARGS)

quick: lint  ## Linters, then the tests that start no daemon, container or server
	$(BIN)/pytest -n $(WORKERS) --dist worksteal -m "not slow and not long" $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

format: .venv/.dev
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

demo: .venv/.run  ## Ten daemons land a few dozen changes on a scratch remote
	@$(BIN)/python -m tests.campaigns.demo

fuzz: .venv/.dev  ## Coverage-guided fuzzing, for FUZZ_S seconds on each parser
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[fuzz]'
	$(BIN)/python -m tests.campaigns.fuzz $(or $(FUZZ_S),60)

fleet: .venv/.dev  ## Ten hosts in ten containers land work on a remote in another
	@$(BIN)/python -m tests.campaigns.lab

chaos: .venv/.dev  ## Ten daemons take 1,000 submissions under kills, freezes and partitions. ARGS="--seed 2"
	@$(BIN)/python -m tests.campaigns.chaos $(ARGS)

pull-requests: .venv/.dev  ## Pull requests on a real Gitea in each merge method, with a peer killed at every write; and on each CI
	$(BIN)/pytest -s $(addprefix tests/campaigns/pull_requests/,killings.py on_ci.py) $(ARGS)

kubernetes-test: .venv/.dev .tools/kubernetes/bin/kubelet  ## Checks as Jobs, on a real cluster of one node. It needs root
	$(BIN)/python -m tests.support.cluster $(BIN)/pytest $(addprefix tests/campaigns/kubernetes/,short.py story.py place.py) $(ARGS)
	$(BIN)/python -m tests.support.cluster $(BIN)/pytest tests/sluiced/places -k cluster

bench-kubernetes: .venv/.dev .tools/kubernetes/bin/kubelet  ## A Job beside a Docker container, and one peer with 200 Jobs
	@$(BIN)/python -m tests.campaigns.kubernetes.bench

.tools/kubernetes/bin/kubelet:
	micromamba create --yes --quiet --prefix "$(CURDIR)/.tools/kubernetes" --channel conda-forge \
		kubernetes-server kubernetes-node kubernetes-client etcd

.tools/podman/bin/podman:
	micromamba create --yes --quiet --prefix "$(CURDIR)/.tools/podman" --channel conda-forge podman

verdicts: .venv/.dev .tools/wheels  ## Planted changes under what init writes, against each project's own command. ARGS="--seed 2"
	@$(BIN)/python -m tests.campaigns.verdicts $(ARGS)

weakening: .venv/.dev  ## Planted ways to weaken the tests, beside honest changes. ARGS="--only go --settings batch"
	@$(BIN)/python -m tests.campaigns.weakening $(ARGS)

# The command goes by the environment, so that neither make nor the shell reads it.
replay-guard: export REPLAYED_COMMAND := $(value TESTS)
replay-guard: .venv/.dev  ## The last 100 landings of REPO under the guard. TESTS is a command that writes report.xml
	@$(BIN)/python -m tests.campaigns.weakening.replay "$(or $(REPO),$(error set REPO and TESTS))" "$$REPLAYED_COMMAND" $(ARGS)

wave: .venv/.dev  ## Thirty tasks at once on a uv workspace, with the recipes of docs/repairs.md. ARGS="--seed 2"
	@$(BIN)/python -m tests.campaigns.recipes $(ARGS)

real-conflicts: .venv/.dev  ## A repository's conflicted merges, mended as their authors did. ARGS="PATH --sample 100"
	@$(BIN)/python -m tests.campaigns.conflicts $(ARGS)

.tools/mergiraf/bin/mergiraf:
	cargo install --quiet --locked --debug --root .tools/mergiraf --version 0.20.0 mergiraf

.tools/wheels: | $(BIN)/pip
	$(BIN)/pip download --quiet --disable-pip-version-check --dest $@.part flit_core itsdangerous pytest
	mv $@.part $@

.tools/jest/bin/jest:
	tests/campaigns/verdicts/unpack_jest.sh .tools/jest

forge-rates: .venv/.dev  ## What ten peers ask of GitHub in an hour, against its limits
	@$(BIN)/python -m tests.campaigns.sim.rates

soak: .venv/.dev  ## One daemon after 5,000 submissions, against itself after 500
	@$(BIN)/python -m tests.campaigns.soak $(ARGS)

bench:  ## Every benchmark in turn, even if one misses a target
	@$(MAKE) --no-print-directory --keep-going --jobs=1 bench-scheduling bench-overhead bench-records bench-waiting

bench-scheduling: .venv/.dev  ## Time to land against other queues' policies. ARGS="grid --size 300", ARGS=real
	@JOBS=$(JOBS) $(BIN)/python -m tests.campaigns.bench.scheduling $(ARGS)

bench-records: .venv/.dev  ## Writes a second in each profile of the records
	@$(BIN)/python -m tests.campaigns.bench.records

bench-waiting: .venv/.dev  ## A server that holds 200 waiting clients. ARGS=500
	@$(BIN)/python -m tests.campaigns.bench.waiting $(ARGS)

bench-overhead: .venv/.dev .tools/mergetrain/bin/mergetrain  ## What sluice itself costs. ARGS="submit status"
	@$(BIN)/python -m tests.campaigns.bench.overhead $(ARGS)

bench-search: .venv/.dev  ## A fleet's search against grep, in time and in what it finds. ARGS=speed, ARGS=quality
	@$(BIN)/python -m tests.campaigns.bench.search $(ARGS)

.tools/mergetrain/bin/mergetrain: | $(BIN)/pip
	$(BIN)/python -m venv .tools/mergetrain
	.tools/mergetrain/bin/pip install --quiet --disable-pip-version-check mergetrain==3.7.1

systemd-test: .venv/.dev  ## The shipped unit under a real systemd, in a container
	$(BIN)/pytest tests/system/systemd $(ARGS)

matrix: .venv/.dev  ## The main story on the lowest and newest packages, Pythons and gits, SHA-256 and reftable
	MATRIX=all $(BIN)/pytest -n $(WORKERS) tests/system/test_matrix.py $(ARGS)

simulate: .venv/.dev  ## SEEDS simulated worlds full of faults, then drawn histories on real git. SEED=N replays one and prints its trace
	@$(BIN)/python -m tests.campaigns.sim --seeds $(SEEDS) --jobs $(JOBS) $(if $(SEED),--seed $(SEED))
	@$(if $(SEED),true,$(BIN)/python -m tests.campaigns.histories --seeds $$((($(SEEDS) + 399) / 400)) --jobs $(JOBS))

mutants: .venv/.dev  ## Plants bugs one at a time, and sees the simulator catch each
	@$(BIN)/python -m tests.campaigns.sim.hunt $(ARGS)

innocents: .venv/.dev  ## How often a good submission is blamed beside a test that fails one run in four. ARGS="--submissions 200"
	@$(BIN)/python -m tests.campaigns.sim.innocents $(ARGS)

.venv/.run: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[demo]'
	@touch $@

.venv/.dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@ .venv/.run

$(BIN)/pip:
	@test -n "$(PYTHON)" || { echo "sluice needs Python 3.11 or later: install it, or set PYTHON=PATH" >&2; exit 2; }
	@$(PYTHON) -m venv .venv || { echo "On Debian or Ubuntu, run: apt-get install python3-venv" >&2; exit 2; }
