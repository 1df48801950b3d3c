GOLANGCI_LINT_VERSION := v2.15.0
GOLANGCI_LINT := .tools/golangci-lint-$(GOLANGCI_LINT_VERSION)
SDK_MODULES := sdk/node_modules/.package-lock.json
CONSOLE_MODULES := console/node_modules/.package-lock.json
FORM_MODULES := sdk/test/forms/node_modules/.package-lock.json
NEXTJS_MODULES := examples/nextjs/node_modules/.package-lock.json
BUILDER_MODULES := examples/app-builder/node_modules/.package-lock.json

# Where scripts/test-programs.sh puts programs.
export PATH := $(CURDIR)/.tools/bin:$(PATH):/usr/sbin:/var/cache/berth-test/bin

.PHONY: build sdk dist demo test test-go test-sdk test-quick test-live test-programs docs freeze lint lint-sdk bench clean
.PHONY: example-nextjs example-app-builder lint-examples console test-console lint-console

# The tests are compiled with the same settings, so that Go's cache serves both.
build:
	GUEST=bin/berth-guest scripts/build.sh bin/berth

sdk: sdk/dist/index.js

# Only after a change: the example's start.sh asks for it while other tests read it.
sdk/dist/index.js: $(SDK_MODULES) sdk/tsconfig.json $(shell find sdk/src)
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

# Side by side, since each spends part of its time waiting. Each one's output is printed whole, when it ends.
test: build sdk-tarball test-programs example-nextjs example-app-builder $(CONSOLE_MODULES) $(FORM_MODULES)
	@$(MAKE) --no-print-directory -j3 --output-sync=target $(addprefix -o ,$^) test-go test-sdk test-console

# RACE=1 adds the race detector, which needs a C compiler. It leaves out SQLite and compression, which it would slow tenfold.
# Their atomic operations must stay calls, which it sees: the linker may give the whole program their copy of sync.Map's code.
UNWATCHED := $(foreach p,modernc.org/... github.com/klauspost/compress/... github.com/restic/chunker,'-gcflags=$(p)=-race=false -d=ssa/intrinsics/off')
GOTEST := BERTH_TEST_BINARY="$(CURDIR)/bin/berth" go tool -modfile=tools.mod gotestsum --format-hide-empty-pkg -- -count=1 -vet=off -parallel 4
ifeq ($(RACE),1)
GOTEST := GOFLAGS="$$(go env GOFLAGS) $(UNWATCHED)" $(GOTEST) -race
else
GOTEST := CGO_ENABLED=0 $(GOTEST)
endif

# e2e is named first, since it takes longest.
test-go: build test-programs
	$(GOTEST) -timeout 60m ./e2e ./...
	@[ "$(RACE)" = 1 ] || echo "SKIPPED: the race detector, for its time. RACE=1 adds it, as CI does."

# For daily work: tiers 1 and 2, which need no CLI, database server, bucket or registry.
SLOW_PACKAGES := /(driver/|runtime/|storage/db|object/|cgroup|released)
test-quick: build
	$(subst -- ,--hide-summary=skipped -- ,$(GOTEST)) -short -p 3 -timeout 5m ./e2e $$(go list ./... | grep -vE '$(SLOW_PACKAGES)')

test-sdk: build sdk-tarball test-programs example-nextjs example-app-builder $(FORM_MODULES)
	cd sdk && npm test

test-console: build sdk test-programs $(CONSOLE_MODULES)
	cd console && npm test

# One real turn for each CLI whose key is set. It costs a few tokens.
test-live:
	go test -tags live ./e2e -run '^TestLive$$' -count=1 -timeout 30m -v

test-programs: build
	@scripts/test-programs.sh
	@cd / && "$(CURDIR)/bin/berth" install >/dev/null

# Writes the generated parts of docs/.
docs:
	BERTH_WRITE_DOCS=1 go test -count=1 ./cmd/berth -run Reference

# Adds to released/ what this commit promises. It fails if an earlier promise is broken.
freeze: sdk
	BERTH_FREEZE=1 go test -count=1 ./released ./cmd/berth ./internal/base/fault ./internal/storage/object/pack ./e2e -run '^TestReleased'
	cd sdk && BERTH_FREEZE=1 node --test test/released.test.js

lint: $(GOLANGCI_LINT) lint-sdk lint-console lint-examples
	$(GOLANGCI_LINT) run
	go mod tidy -diff
	go vet -tags live ./e2e
	GOOS=darwin go vet . ./cmd/berth
	GOOS=windows go vet . ./cmd/berth
	GOARCH=arm64 go vet ./cmd/berth

lint-sdk: $(SDK_MODULES)
	cd sdk && npm run --silent lint

lint-console: $(CONSOLE_MODULES)
	cd console && npm run --silent lint

bench: build sdk test-programs $(NEXTJS_MODULES)
	go run ./bench -berth bin/berth $(BENCH)

.PHONY: fuzz soak
FUZZTIME ?= 10m
SOAKTIME ?= 20m

# Runs each fuzz target in turn. "make test" runs their seeds.
fuzz:
	@set -e; grep -rHo --include='*_test.go' '^func Fuzz[A-Za-z]*' internal | sort | while read -r file target; do \
		(set -x; go test "./$${file%/*}" -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 20x); \
	done

# It prints its seed, which BERTH_SOAK_SEED gives again. CLUSTER=1 runs it on two nodes.
soak: $(if $(CLUSTER),test-programs)
	BERTH_SOAK_TIME=$(SOAKTIME) BERTH_SOAK_CLUSTER=$(CLUSTER) go test ./e2e -run '^TestSoak$$' -count=1 -timeout 0 -v

# Installs the Next.js example. npm keeps the copy of the SDK that it has, so the new build is put in its place.
example-nextjs: sdk $(NEXTJS_MODULES)
	rm -rf examples/nextjs/node_modules/berth-sdk/dist
	cp -R sdk/dist sdk/package.json examples/nextjs/node_modules/berth-sdk/

example-app-builder: examples/app-builder/dist/index.html

examples/app-builder/dist/index.html: sdk/dist/index.js $(BUILDER_MODULES) examples/app-builder/index.html $(wildcard examples/app-builder/src/*)
	rm -rf examples/app-builder/node_modules/berth-sdk/dist
	cp -R sdk/dist sdk/package.json examples/app-builder/node_modules/berth-sdk/
	cd examples/app-builder && npm run --silent build

lint-examples: example-nextjs example-app-builder
	cd examples/nextjs && npm run --silent lint
	cd examples/app-builder && npm run --silent lint

clean:
	rm -rf bin dist .tools .demo sdk/dist sdk/node_modules sdk/test/forms/node_modules console/node_modules
	rm -rf examples/nextjs/.next examples/app-builder/dist examples/*/node_modules

$(SDK_MODULES) $(CONSOLE_MODULES) $(FORM_MODULES): %/node_modules/.package-lock.json: %/package-lock.json
	cd $* && npm ci --include=dev --ignore-scripts --no-audit --no-fund
	touch $@

$(NEXTJS_MODULES) $(BUILDER_MODULES): %/node_modules/.package-lock.json: %/package-lock.json | sdk
	cd $* && npm ci --include=dev --ignore-scripts --no-audit --no-fund
	touch $@

$(GOLANGCI_LINT):
	GOBIN="$(CURDIR)/.tools" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)
	mv .tools/golangci-lint $@

# The image, the Compose file and the chart, on a real Docker and a real Kubernetes. It needs root: see docs/deploy.md.
.PHONY: test-cluster
test-cluster:
	deploy/test/run.sh
