# BENCH holds flags for "make bench", such as BENCH='-mb 100 -runs 5 -jobs sort'. BENCH=-h lists them.
BENCH ?=
# FAULTS holds flags for "make bench-faults", such as FAULTS='-rows leader,worker -runs 3'. FAULTS=-h lists them.
FAULTS ?=
# SOAK is how long "make soak" runs jobs, and SEED picks them and the faults.
SOAK ?= 1h
SEED ?= 1
GOLANGCI_LINT ?= golangci-lint
NFPM ?= nfpm
# "make install" puts mrnode in $(DESTDIR)$(PREFIX)/bin.
PREFIX ?= $(if $(filter 0,$(shell id -u)),/usr/local,$(HOME)/.local)

# With these, builds, tests and the linter share the build cache, in any checkout.
export CGO_ENABLED = 0
export GOFLAGS += -trimpath

BUILD = go build -ldflags='-s -w'

.PHONY: build test lint race race-all sim cross bench demo chaos soak bench-faults install uninstall dist size macos fuzz

# mrnode and the examples, static, in bin/.
build:
	$(BUILD) -o bin/ ./cmd/...

test:
	go test ./...

lint:
	$(GOLANGCI_LINT) run ./...
	go vet ./...

# The packages with the most goroutines, and then a sample of the tests with real nodes, which take all the cores.
RACE_PACKAGES = ./gossip ./raftfsm ./store ./mr/client ./mr/wire/... ./mr/internal/command \
	$(addprefix ./node/,coordinator location orders pace replica runner shuffle taskproc transport)
RACE_TESTS = RollingRestart|DatasetsFromPutToRemoval|OwnFilesAreMappedWhereTheyLie|RetryKeeps|DrainedNode

race:
	CGO_ENABLED=1 go test -race $(RACE_PACKAGES)
	CGO_ENABLED=1 go test -race ./itest -run '$(RACE_TESTS)'

# Everything but the simulator, which has one goroutine.
race-all:
	CGO_ENABLED=1 go test -race -p 1 -timeout=30m $$(go list ./... | grep -v /itest/sim)

# The same for the other boxes of a fleet, in bin/linux-arm64/ and bin/linux-armv7/.
cross:
	GOOS=linux GOARCH=arm64 $(BUILD) -o bin/linux-arm64/ ./cmd/...
	GOOS=linux GOARCH=arm GOARM=7 $(BUILD) -o bin/linux-armv7/ ./cmd/...

install:
	$(BUILD) -o bin/ ./cmd/mrnode
	install -d "$(DESTDIR)$(PREFIX)/bin"
	install -m 755 bin/mrnode "$(DESTDIR)$(PREFIX)/bin/mrnode"

uninstall:
	rm -f "$(DESTDIR)$(PREFIX)/bin/mrnode"

# Archives, Debian packages and their checksums, in dist/. This machine's own binary writes the completions.
dist: size
	$(BUILD) -o bin/ ./cmd/mrnode
	NFPM="$(NFPM)" packaging/dist

MAX_BINARY_BYTES = 35000000

size: cross
	GOOS=linux GOARCH=amd64 $(BUILD) -o bin/linux-amd64/ ./cmd/mrnode
	@for binary in bin/linux-*/mrnode; do \
		bytes=$$(wc -c <$$binary); \
		[ $$bytes -le $(MAX_BINARY_BYTES) ] || { echo "$$binary has $$bytes bytes, over the limit of $(MAX_BINARY_BYTES)" >&2; exit 1; }; \
	done

# Only Linux is tested. This shows that the rest still compiles.
macos:
	GOOS=darwin GOARCH=arm64 $(BUILD) -o bin/darwin-arm64/ ./cmd/mrnode

# FUZZ picks the targets, and each runs for FUZZTIME. "make test" runs only their seeds.
FUZZ ?= .
FUZZTIME ?= 10s

fuzz:
	@grep -ro --include='*_test.go' '^func Fuzz[A-Za-z0-9]*' . | sed 's|/[^/]*:func | |' | sort | grep -E '$(FUZZ)' | while read -r package target; do \
		echo "== $$package $$target"; \
		go test $$package -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 1s || exit; \
	done

bench:
	go run ./itest/bench $(BENCH)

demo:
	go run ./itest/demo

# 10,000 seeds of the simulator. Then promises are broken on purpose, and it has to catch each.
sim:
	go test -count=1 -timeout=30m -v ./itest/sim -seeds 10000 -mutants

# 200 jobs on real nodes under seeded faults, then the directed tests. Faults of networks and disks need root.
chaos:
	go test -count=1 -timeout=30m -v ./itest/chaos -run Seeded -runs 200
	go test -count=1 -timeout=30m -v ./itest/chaos -skip Seeded -long

# Mixed jobs on one cluster under those faults. Every output must be right, and the nodes must end as they began.
soak:
	go test -count=1 -timeout=0 -v ./itest/chaos -run Soak -soak $(SOAK) -seed $(SEED)

bench-faults:
	go run ./itest/faults $(FAULTS)
