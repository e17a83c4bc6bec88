# BENCH holds flags for "make bench", such as BENCH='-mb 100 -runs 5 -jobs sort'. BENCH=-h lists them.
BENCH ?=
# FAULTS holds flags for "make bench-faults", such as FAULTS='-rows leader,worker -runs 3'. FAULTS=-h lists them.
FAULTS ?=
GOLANGCI_LINT ?= golangci-lint

# One setting for builds, tests and the linter lets them share the build cache.
export CGO_ENABLED = 0

BUILD = go build -ldflags='-s -w'

.PHONY: build test lint race sim cross bench demo chaos bench-faults

# mrnode and the examples, static, in bin/.
build:
	$(BUILD) -o bin/ ./cmd/...

test:
	go test ./...

lint:
	$(GOLANGCI_LINT) run ./...
	go vet ./...

# The simulator runs the cores on one goroutine, so the detector would only slow it.
race:
	CGO_ENABLED=1 go test -race -timeout=20m $$(go list ./... | grep -v /itest/sim)

# The same for the other boxes of a fleet, in bin/linux-arm64/ and bin/linux-armv7/.
cross:
	GOOS=linux GOARCH=arm64 $(BUILD) -o bin/linux-arm64/ ./cmd/...
	GOOS=linux GOARCH=arm GOARM=7 $(BUILD) -o bin/linux-armv7/ ./cmd/...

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

bench-faults:
	go run ./itest/faults $(FAULTS)
