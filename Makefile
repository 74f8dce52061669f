ENGINE ?= etcd
ARGS ?=
FUZZ_FOR ?= 10m
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
GOLANGCI_LINT ?= $(or $(shell command -v golangci-lint),go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2)

# The binary also runs in pods, so it is static. It is stripped, so the compiler
# need not write debugging data. One set of flags keeps one build cache.
export CGO_ENABLED := 0
export GOFLAGS += -trimpath -gcflags=all=-dwarf=false

.PHONY: build e2e e2e-examples test test-examples test-logs test-databases test-packages test-race test-lab lint apidiff fuzz bench bench-detect

build:
	@go build -ldflags '-s -w -X github.com/shakedown/shakedown/internal/cli.version=$(VERSION)' -o bin/shakedown ./cmd/shakedown

e2e: build
	@bin/shakedown run --engine $(ENGINE) $(ARGS)

e2e-examples:
	cd examples && go test -tags e2e -timeout 1h -count 1 ./specs

test: test-packages test-examples
	go test ./...

# The examples are a module of their own, as a user's would be.
test-examples: test-packages
	go run ./cmd/shakedown run --scenario examples/scenarios --dry-run >/dev/null
	cd examples && go vet ./... && go test ./...

# The drivers' tests start real servers. They build etcd themselves.
missing = $(if $(shell command -v redis-server),,redis-server) \
	$(if $(shell command -v nutcracker || ls /usr/sbin/nutcracker 2>/dev/null),,nutcracker) \
	$(if $(shell command -v initdb || ls /usr/lib/postgresql/*/bin/initdb 2>/dev/null),,postgresql)
as_root = $(if $(filter 0,$(shell id -u)),,sudo)

test-packages:
ifneq ($(strip $(missing)),)
	-$(as_root) apt-get update
	$(as_root) apt-get install --yes --no-install-recommends $(strip $(missing))
endif

# These tests start real brokers, which takes minutes. They fetch Kafka and Pulsar, and install Java if need be.
test-logs:
	go test -tags servers -p 1 -count 1 -timeout 30m -run 'Kafka|Pulsar' ./dbclient ./internal/cli/dbcli

# These tests start real databases from conda-forge, which takes minutes. They need micromamba, and install Debian's MariaDB.
test-databases:
	command -v mariadb-install-db || $(as_root) apt-get install --yes --no-install-recommends mariadb-server-core mariadb-client-core
	go test -tags servers -count 1 -timeout 30m -run 'MySQL|MariaDB|MongoDB' ./dbclient

# These packages start goroutines. The race detector needs cgo, and so a C compiler.
test-race: test-packages
	CGO_ENABLED=1 go test -race ./chaos/... ./dbclient/... ./internal/run/... ./internal/operator/... \
		$(addprefix ./internal/,cli/dbcli env/cluster env/lab explore kube safetext)

test-lab: build
	go test -tags lab -timeout 1h -count 1 -v ./test/labtest

lint:
	go vet -tags e2e,lab,browser,servers ./...
	$(GOLANGCI_LINT) run
	cd examples && go vet -tags e2e ./... && $(GOLANGCI_LINT) run

# This fails if the exported API has changed in a way that could break a program.
apidiff:
	test/compat/apidiff.sh

# By default, Go spends up to a minute on shortening each input that reaches new code.
fuzzing = -fuzztime $(FUZZ_FOR) -fuzzminimizetime 10x

fuzz:
	go test -run '^$$' $(fuzzing) -fuzz FuzzJudgeFile ./checks
	go test -run '^$$' $(fuzzing) -fuzz FuzzScenario ./scenario
	go test -run '^$$' $(fuzzing) -fuzz FuzzManifest ./scenario

bench: test-packages
	go test -tags servers -p 1 -run '^$$' -bench . -benchtime 1x -timeout 1h ./checks ./dbclient

bench-detect: build
	go test -count 1 -timeout 1h -v -run TestMutations ./checks -mutation-rounds 10
	go run ./hack/detect $(ARGS)

include nightly.mk
