ENGINE ?= etcd
ARGS ?=
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
LINT ?= $(or $(shell command -v golangci-lint),go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2)

# The binary also runs in pods, so it is static. One set of flags keeps one build cache.
export CGO_ENABLED := 0
export GOFLAGS += -trimpath

.PHONY: build e2e test lint

build:
	@go build -ldflags '-s -w -X github.com/shakedown/shakedown/internal/cli.version=$(VERSION)' -o bin/shakedown ./cmd/shakedown

e2e: build
	@bin/shakedown run --engine $(ENGINE) $(ARGS)

test:
	go test ./...

lint:
	go vet -tags e2e,lab ./...
	$(LINT) run
