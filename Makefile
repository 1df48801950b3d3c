GOLANGCI_LINT_VERSION := v2.15.0
GOLANGCI_LINT := .tools/golangci-lint-$(GOLANGCI_LINT_VERSION)

.PHONY: build demo test test-packages lint bench clean

build:
	CGO_ENABLED=0 go build -trimpath -o bin/berth ./cmd/berth

demo: build
	bin/berth run --scripted --cli codex --data-dir .demo "DEMO: write a program that prints the first ten primes, and run it."

# The tests install the CLIs themselves. The race detector needs a C compiler.
test: test-packages
	@if command -v "$$(go env CC)" >/dev/null; then race=-race; else echo "No C compiler: testing without the race detector."; fi; \
	set -x; go test $$race -count=1 -timeout 30m ./...

# Two tests need Debian packages. Without root to install them, they are skipped.
test-packages:
	@if [ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null && ! dpkg -s debootstrap python3-pip >/dev/null 2>&1; then \
		apt-get update -qq; DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends debootstrap python3-pip >/dev/null; \
	fi

lint: $(GOLANGCI_LINT)
	$(GOLANGCI_LINT) run
	go mod tidy -diff
	GOOS=darwin go vet . ./cmd/berth
	GOOS=windows go vet . ./cmd/berth
	GOARCH=arm64 go vet ./cmd/berth

bench: build
	go run ./bench -berth bin/berth $(BENCH)

clean:
	rm -rf bin dist .tools .demo

$(GOLANGCI_LINT):
	GOBIN="$(CURDIR)/.tools" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)
	mv .tools/golangci-lint $@
