# `make demo` and `make test` need only Go and make.

GOLANGCI_LINT_VERSION := v2.15.0
ACTIONLINT_VERSION    := v1.7.12
GOVULNCHECK_VERSION   := v1.10.0

BIN           := bin/snconnect
TOOLS         ?= $(CURDIR)/.cache/tools
GOLANGCI_LINT ?= $(TOOLS)/golangci-lint-$(GOLANGCI_LINT_VERSION)/golangci-lint
ACTIONLINT    ?= $(TOOLS)/actionlint-$(ACTIONLINT_VERSION)/actionlint

# The date is the commit's, so that one commit always builds the same binary.
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
DATE    ?= $(shell git log -1 --format=%cI 2>/dev/null || echo unknown)
STAMP    = -X github.com/snconnect/snconnect/internal/version
LDFLAGS  = -s -w $(STAMP).Version=$(VERSION) $(STAMP).Date=$(DATE)

PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
DIST      ?= dist
# false keeps Go's current settings, so that trying the packaging does not compile every dependency again.
DIST_STATIC ?= true
RPK_PLUGIN_DIR ?= $(HOME)/.local/bin

# Go's test cache cannot see that the binary changed, hence -count=1. Most tests wait rather than compute, hence
# -parallel. `make vet` does the vetting once.
GO_TEST = SNCONNECT_BIN="$(CURDIR)/$(BIN)" go test -count=1 -vet=off -parallel=6 -timeout=15m $(TESTFLAGS)
INTEGRATION_PACKAGES = $(sort $(dir $(shell grep -rl --include='*_test.go' '^//go:build integration' ./internal ./input ./output ./tests)))
RACE_PACKAGES = $(patsubst %,./internal/%/...,wait servicenow capture apply kafka hermes coordination keystore replicate plugin components/kafka components/boltcache components/prometheus console control status)
# Tests of volume take minutes under the detector, and replays need the order of goroutines that it shuffles.
RACE_SKIP = TestAHundredTablesKeep TestABulkUpdateInsideTheWindow TestFiftyThousandRowsInOneSecond TestTenIdleTablesWithDeletes \
	TestAMostlyHiddenTable TestTenThousandWrites TestABackfillOverFiftyClasses TestABackfillKeepsEveryWorkerBusy \
	TestHeavyRowsOfManyClasses TestARowThatCanNeverBeRead TestAFloodOfDeletes TestPagesOfHeavyRows TestAnswersCutAtRandom \
	TestARowWithoutItsIDOrStamp TestSimulationReplaysExactly

.PHONY: build demo test test-race test-integration test-contract soak bench vet lint lint-workflows vulncheck docs docs-check dist install-rpk clean

build:
	go build -ldflags '$(LDFLAGS)' -o $(BIN) ./cmd/snconnect

demo: build
	$(BIN) demo

# The packages under tests wait the longest, so they start first and others compute meanwhile.
test: build
	$(GO_TEST) -p 3 ./tests/... ./...

# The engines and their adapters under the race detector, which needs a C compiler.
test-race:
	CGO_ENABLED=1 SIM_SEEDS=$${SIM_SEEDS:-30} SIM_CLASS_SEEDS=$${SIM_CLASS_SEEDS:-5} $(GO_TEST) -race -skip "$$(echo $(RACE_SKIP) | tr ' ' '|')" $(RACE_PACKAGES)

# Uses KAFKA_BROKERS if set, else Redpanda if Docker answers, else Apache Kafka through Maven; -v shows which.
test-integration: build
	$(GO_TEST) -v -tags integration $(INTEGRATION_PACKAGES)

# Checks the fake, or the real instance that SERVICENOW_URL names; see docs/instance-setup.md.
test-contract:
	$(GO_TEST) -v -tags contract ./tests/contract

# The reader's simulation over many more seeds than `make test` runs.
soak:
	SIM_SEEDS=$${SIM_SEEDS:-100000} go test -count=1 -timeout=0 -v -run 'TestSimulation$$' ./internal/capture

# SCENARIO picks some, as in `make bench SCENARIO='drop|kafka'`; see docs/performance.md.
bench: build
	$(GO_TEST) -v -timeout=1h -tags bench -run 'TestTargets/^($(or $(SCENARIO),.*))$$' ./tests/bench

vet:
	go vet -tags integration,contract,bench ./...

lint: $(GOLANGCI_LINT)
	$(GOLANGCI_LINT) run

lint-workflows: $(ACTIONLINT)
	$(ACTIONLINT) .github/workflows/*.yml

# Needs vuln.go.dev, and judges the installed Go too, so it is a job of the GitHub workflow rather than a step of .ci/run.
vulncheck:
	go run golang.org/x/vuln/cmd/govulncheck@$(GOVULNCHECK_VERSION) ./...

docs:
	go run ./internal/tools/reference

docs-check:
	go run ./internal/tools/reference -check

dist:
	go run ./internal/tools/dist -dir '$(DIST)' -static=$(DIST_STATIC) -version '$(VERSION)' -date '$(DATE)' -ldflags '$(LDFLAGS)' $(PLATFORMS)

# rpk takes the plugin's name from the file's, and "ac" tells it that the plugin answers --help-autocomplete.
install-rpk: build
	mkdir -p '$(RPK_PLUGIN_DIR)'
	install -m 755 $(BIN) '$(RPK_PLUGIN_DIR)/.rpk.ac-snconnect'

clean:
	rm -rf bin dist

$(TOOLS)/golangci-lint-%/golangci-lint:
	GOBIN="$(@D)" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$*

$(TOOLS)/actionlint-%/actionlint:
	GOBIN="$(@D)" go install github.com/rhysd/actionlint/cmd/actionlint@$*
