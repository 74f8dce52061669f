# Nightly runs, releases, and the targets that the workflows call. See docs/nightly.md.

ENGINES ?= etcd,redis,postgresql
PARALLEL ?= 3
SOURCE ?=
NIGHTS ?= out/nightly
JOBS ?= out/jobs
LINK ?=
SHAKEDOWN ?= bin/shakedown
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
DIST ?= dist
IMAGE ?=
EXPLORED ?= out/explore
EXPLORE_FOR ?= 1h
SHRINK_FOR ?= 30m
SEED ?= $(shell date -u +%Y%m%d)

comma := ,
nightly := go run ./hack/nightly -binary '$(SHAKEDOWN)' -out '$(NIGHTS)' -link '$(LINK)'
source := $(if $(SOURCE),--source $(SOURCE))

.PHONY: nightly nightly-job nightly-cloud-job nightly-merge nightly-explore test-cronjob generate release image publish FORCE

nightly: build
	@$(nightly) -local-servers run --engine $(ENGINES) --parallel $(PARALLEL) $(source) $(ARGS)

nightly-job: build
	@$(SHAKEDOWN) run --engine $(ENGINE) --out '$(JOBS)/$(ENGINE)' $(source) $(ARGS)

# The kubeconfig comes from the environment, and stays out of the folders that get uploaded.
# On GitHub, what the doctor says of a credential that is running out becomes a warning of the job.
# Neither a failed clean-up nor the doctor's verdict keeps the run from leaving its own report.
nightly-cloud-job: build
	@test -n "$$CLOUD_KUBECONFIG" -a -n '$(IMAGE)' || { echo 'set CLOUD_KUBECONFIG to the text of a kubeconfig, and IMAGE' >&2; exit 2; }
	@config=$$(mktemp) && trap 'rm -f "$$config"' EXIT && printf '%s\n' "$$CLOUD_KUBECONFIG" >"$$config" && { \
		$(SHAKEDOWN) cleanup --kubeconfig "$$config" --older-than 12h; \
		$(SHAKEDOWN) doctor --kubeconfig "$$config" --engine $(ENGINE) | sed "$${GITHUB_ACTIONS:+/kubeconfig.* expire[sd] /s/^/::warning title=Renew CLOUD_KUBECONFIG::/}"; \
		$(SHAKEDOWN) run --kubeconfig "$$config" --image '$(IMAGE)' --engine $(ENGINE) --out '$(JOBS)/$(ENGINE)' $(ARGS); }

# Each job is named, not globbed, so that one that left nothing counts as failed.
nightly-merge: build
	@$(nightly) merge $(addprefix $(JOBS)/,$(subst $(comma), ,$(ENGINES)))

# Status 1 means findings, which are then shrunk. The night fails whatever comes of that.
nightly-explore: build
	@dir='$(EXPLORED)/$(ENGINE)-'$$(date -u +%Y%m%d-%H%M%S); \
	$(SHAKEDOWN) explore --engine $(ENGINE) --seed $(SEED) --for $(EXPLORE_FOR) --coverage '$(EXPLORED)/coverage.json' --out "$$dir" $(source) $(ARGS); \
	status=$$?; \
	if [ -n "$$GITHUB_STEP_SUMMARY" ]; then cat "$$dir/exploration.md" >>"$$GITHUB_STEP_SUMMARY"; fi; \
	if [ $$status = 1 ]; then $(SHAKEDOWN) shrink "$$dir" --for $(SHRINK_FOR); fi; \
	exit $$status

# This uses the lab's cluster if it is up, and else makes one and removes it.
test-cronjob: build
	go test -tags lab -timeout 1h -count 1 -v -run TestCronJob ./test/labtest

generate:
	go test ./engines ./internal/cli ./internal/operator/kubeblocks -run TestGeneratedFiles -update

binary = $(DIST)/build/$(1)/shakedown
archives = $(foreach platform,$(PLATFORMS),shakedown-$(VERSION)-$(subst /,-,$(platform)).tar.gz)
image_arches = $(notdir $(filter linux/%,$(PLATFORMS)))

# Go knows what is out of date, so these always run.
.PRECIOUS: $(call binary,%)
$(call binary,%): FORCE
	GOOS=$(*D) GOARCH=$(*F) go build -ldflags '-s -w -X github.com/shakedown/shakedown/internal/cli.version=$(VERSION)' -o $@ ./cmd/shakedown

$(DIST)/shakedown-$(VERSION)-linux-%.tar.gz: $(call binary,linux/%)
	cp LICENSE $(<D)/
	tar -czf $@ -C $(<D) shakedown LICENSE

# A Mac's kind nodes run Linux on the same architecture.
$(DIST)/shakedown-$(VERSION)-darwin-%.tar.gz: $(call binary,darwin/%) $(call binary,linux/%)
	cp LICENSE $(<D)/
	cp $(word 2,$^) $(<D)/shakedown-linux
	tar -czf $@ -C $(<D) shakedown shakedown-linux LICENSE

release: $(addprefix $(DIST)/,$(archives))
	cd $(DIST) && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) $(archives) >SHA256SUMS

image: build $(foreach arch,$(image_arches),$(call binary,linux/$(arch)))
	@test -n '$(IMAGE)' || { echo 'set IMAGE to REGISTRY/REPOSITORY:TAG' >&2; exit 2; }
	$(foreach arch,$(image_arches),$(SHAKEDOWN) push-image '$(IMAGE)-$(arch)' --arch $(arch) --linux-binary $(call binary,linux/$(arch)) &&) true

publish: release
	cd $(DIST) && gh release create '$(VERSION)' --verify-tag --generate-notes $(archives) SHA256SUMS
