VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
GO_BUILD = CGO_ENABLED=0 go build -ldflags '-s -w -X github.com/gputoll/gputoll/cmd/gputoll/internal/version.stamped=$(VERSION)'
TOOLS = $(CURDIR)/.tools

.PHONY: build demo test integration lint generate bench profile

build: ## Write bin/gputoll and bin/otelcol-gputoll.
	$(GO_BUILD) -o bin/ ./cmd/...

demo: ## Play recorded traffic through the real pipeline.
	$(GO_BUILD) -o bin/ ./cmd/gputoll
	@bin/gputoll demo

# Uncached, because the cache cannot see the programs that e2e builds. The two main packages have no tests, and are slow to link.
# e2e starts first and runs more tests than there are cores, because it takes longest and mostly waits.
test: PACKAGES ?= ./e2e $$(go list ./... | grep -v -e /cmd/otelcol -e '/cmd/gputoll$$' -e '/e2e$$')
test: ## Run the tests. TESTFLAGS=-race adds the race detector, which needs a C compiler.
	go test -count=1 -timeout 25m -parallel 4 $(TESTFLAGS) $(PACKAGES)

integration: ## Run the tests that need ClickHouse and PostgreSQL. See docs/development.md.
	.ci/servers go test -count=1 -timeout 25m -tags integration -run Servers -p 3 $(TESTFLAGS) ./costsvc/store/... ./e2e

bench: build ## Measure against the stock Collector, on Linux. See docs/performance.md for BENCHFLAGS.
	cd bench/stock && $(GO_BUILD) -o $(CURDIR)/bin/ .
	$(GO_BUILD) -o bin/ ./bench
	bin/bench $(BENCHFLAGS)

profile: ## Write cpu.pprof and heap.pprof of gputoll run under one load.
	$(GO_BUILD) -tags profile -o bin/ ./bench ./cmd/gputoll/internal/profiled
	bin/bench -subjects profile -loads chat $(BENCHFLAGS)

lint: ## Needs golangci-lint 2 on the PATH.
	golangci-lint run ./...

generate: ## Rewrite cmd/otelcol-gputoll and the components' generated files.
	cd tools && CGO_ENABLED=0 go build -o $(TOOLS)/ tool
	$(TOOLS)/builder --config builder-config.yaml --skip-compilation --skip-get-modules
	PATH="$(TOOLS):$$PATH" go generate ./...

DIST_DIR ?= dist
DIST_ARCHES ?= amd64 arm64
DIST_FLAGS ?= -trimpath
# Only what git tracks is packed, so that no local secret is.
DIST_FILES = LICENSE README.md docs examples dashboards/grafana dashboards/prometheus/rules.yaml deploy/helm \
	'receivers/*.md' 'processors/*.md' 'exporters/*.md' 'extensions/*.md'
DIST_NAME = gputoll_$(VERSION)_linux
DIST_ARCHIVES = $(DIST_ARCHES:%=$(DIST_NAME)_%.tar.gz)
SOURCE_DATE_EPOCH ?= $(shell git log -1 --format=%ct)

.PHONY: dist

dist: ## Write reproducible archives for Linux, and their checksums. Needs git and GNU tar.
	mkdir -p $(DIST_DIR)
	set -e; stage=$$(mktemp -d); trap 'rm -rf "$$stage"' EXIT; \
	git ls-files -z $(DIST_FILES) >"$$stage/files"; \
	for arch in $(DIST_ARCHES); do \
		name=$(DIST_NAME)_$$arch; \
		GOOS=linux GOARCH=$$arch $(GO_BUILD) $(DIST_FLAGS) -o "$$stage/$$name/" ./cmd/...; \
		xargs -0 cp --parents --no-dereference -t "$$stage/$$name" <"$$stage/files"; \
		tar --create --file $(DIST_DIR)/$$name.tar.gz --use-compress-program 'gzip -n' --format gnu --sort name \
			--mtime @$(SOURCE_DATE_EPOCH) --owner 0 --group 0 --numeric-owner --mode 'a-s,u=rwX,go=rX' -C "$$stage" $$name; \
	done
	cd $(DIST_DIR) && sha256sum $(DIST_ARCHIVES) >gputoll_$(VERSION)_checksums.txt
