GOLANGCI_LINT_VERSION := v2.15.0
GOLANGCI_LINT := .tools/golangci-lint-$(GOLANGCI_LINT_VERSION)
SDK_MODULES := sdk/node_modules/.package-lock.json
CONSOLE_MODULES := console/node_modules/.package-lock.json
EXAMPLE_MODULES := examples/nextjs/node_modules/.package-lock.json

.PHONY: build sdk dist demo test test-go test-sdk test-packages seaweedfs chromium lint lint-sdk bench clean
.PHONY: example-nextjs lint-examples console test-console lint-console

build:
	CGO_ENABLED=0 go build -trimpath -o bin/berth ./cmd/berth

sdk: $(SDK_MODULES)
	rm -rf sdk/dist
	cd sdk && npm run --silent build

# Writes the files that the binary embeds. They are committed, so that "go build" needs no Node.
console: $(CONSOLE_MODULES)
	cd console && npm run --silent build

.PHONY: sdk-tarball test-dist
sdk-tarball: sdk
	mkdir -p dist
	cd sdk && npm pack --silent --pack-destination ../dist

dist: sdk-tarball
	deploy/dist/build.sh dist

# Installs and uses all that is in dist/, in a throw-away Debian. It needs root: see docs/install.md.
test-dist: dist
	deploy/dist/test/run.sh

demo: build
	bin/berth run --scripted --cli codex --data-dir .demo "DEMO: write a program that prints the first ten primes, and run it."

test: test-go test-sdk test-console

# The tests install the CLIs themselves. The race detector needs a C compiler.
test-go: test-packages seaweedfs
	@if command -v "$$(go env CC)" >/dev/null; then race=-race; else echo "No C compiler: testing without the race detector."; fi; \
	set -x; go test $$race -count=1 -timeout 30m ./...

test-sdk: build sdk-tarball chromium test-packages example-nextjs
	cd sdk && npm test

test-console: build sdk chromium $(CONSOLE_MODULES)
	cd console && npm test

# Some tests need Debian packages. Without root to install them, those are skipped.
test-packages:
	@if [ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null && ! dpkg -s crun debootstrap iproute2 nginx-light postgresql python3-pip runsc >/dev/null 2>&1; then \
		apt-get update -qq; DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends crun debootstrap iproute2 nginx-light postgresql python3-pip runsc >/dev/null; \
	fi

# The S3 server of the tests of a cluster. Without it those are skipped, but in CI they fail.
seaweedfs:
	@command -v weed >/dev/null || [ -x .tools/seaweedfs/bin/weed ] || \
		micromamba create -q -y -p "$(CURDIR)/.tools/seaweedfs" --override-channels -c conda-forge seaweedfs || \
		{ echo "WARNING: no SeaweedFS, so the tests of a cluster CANNOT RUN. Install micromamba, or put weed in PATH." >&2; [ -z "$$CI" ]; }

chromium:
	@if command -v "$${CHROMIUM:-chromium}" >/dev/null; then :; \
	elif [ -z "$$CHROMIUM" ] && [ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null; then \
		apt-get update -qq; DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends chromium >/dev/null; \
	else \
		echo "$${CHROMIUM:-chromium} not found. Install Chromium (on Debian: apt-get install chromium), or set CHROMIUM to the path of Chromium or Chrome." >&2; exit 1; \
	fi

lint: $(GOLANGCI_LINT) lint-sdk lint-console lint-examples
	$(GOLANGCI_LINT) run
	go mod tidy -diff
	GOOS=darwin go vet . ./cmd/berth
	GOOS=windows go vet . ./cmd/berth
	GOARCH=arm64 go vet ./cmd/berth

lint-sdk: $(SDK_MODULES)
	cd sdk && npm run --silent lint

lint-console: $(CONSOLE_MODULES)
	cd console && npm run --silent lint

bench: build
	go run ./bench -berth bin/berth $(BENCH)

.PHONY: fuzz soak
FUZZTIME ?= 10m
SOAKTIME ?= 20m

# Runs each fuzz target in turn. "make test" runs their seeds.
fuzz:
	@set -e; grep -rHo --include='*_test.go' '^func Fuzz[A-Za-z]*' internal | sort | while read -r file target; do \
		(set -x; go test "./$${file%/*}" -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 20x); \
	done

# It prints its seed, which BERTH_SOAK_SEED gives again.
soak:
	BERTH_SOAK_TIME=$(SOAKTIME) go test ./e2e -run '^TestSoak$$' -count=1 -timeout 0 -v

# Installs the Next.js example. npm keeps the copy of the SDK that it has, so the new build is put in its place.
example-nextjs: sdk $(EXAMPLE_MODULES)
	rm -rf examples/nextjs/node_modules/berth-sdk/dist
	cp -R sdk/dist sdk/package.json examples/nextjs/node_modules/berth-sdk/

lint-examples: example-nextjs
	cd examples/nextjs && npm run --silent lint

clean:
	rm -rf bin dist .tools .demo sdk/dist sdk/node_modules console/node_modules
	rm -rf examples/nextjs/.next examples/nextjs/node_modules

$(SDK_MODULES): sdk/package-lock.json
	cd sdk && npm ci --include=dev --ignore-scripts --no-audit --no-fund
	touch $@

$(CONSOLE_MODULES): console/package-lock.json
	cd console && npm ci --include=dev --ignore-scripts --no-audit --no-fund
	touch $@

$(EXAMPLE_MODULES): examples/nextjs/package-lock.json | sdk
	cd examples/nextjs && npm ci --include=dev --ignore-scripts --no-audit --no-fund
	touch $@

$(GOLANGCI_LINT):
	GOBIN="$(CURDIR)/.tools" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)
	mv .tools/golangci-lint $@

# The image, the Compose file and the chart, on a real Docker and a real Kubernetes. It needs root: see docs/deploy.md.
.PHONY: test-cluster
test-cluster:
	deploy/test/run.sh
