# Each target does its own set-up on Debian 12 or 13, as root or with sudo.

PYTHON ?= python3
BIN := .venv/bin
NEED := deploy/need-packages
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

# For the text on a pad's screen.
FONT_PACKAGES := fonts-dejavu-core fonts-noto-core fonts-wqy-microhei libfribidi0

# The compiler and headers are for systemd-python and evdev, which have no wheels.
TEST_PACKAGES := gcc libc6-dev libsystemd-dev libudev1 libusb-1.0-0 pkgconf python3-dev \
	fiu-utils libfaketime mosquitto mosquitto-clients openssl systemd

FLEET_PACKAGES := chromium libnss3-tools libreoffice-calc postgresql

# The manual's JavaScript till is tested with this library.
MQTT_JS := mqtt-5.18.1

DEB_PACKAGES := debian-archive-keyring mmdebstrap

VM_PACKAGES := arch-test e2fsprogs git systemd
VM_PACKAGES_amd64 := qemu-system-x86
VM_PACKAGES_arm64 := qemu-system-arm qemu-user-static

LOWEST := build/lowest
# These reach most of the libraries, in under a minute.
LOWEST_TESTS := tests/test_api.py tests/drivers/formats tests/drivers/test_discovery.py \
	tests/drivers/test_reader.py tests/models/test_hmm.py tests/models/test_packing.py \
	tests/models/test_stroke_fit.py tests/models/test_verifier.py tests/daemon/test_audit.py \
	tests/daemon/test_config.py tests/daemon/test_verification.py tests/daemon/test_wire.py \
	tests/office/test_interfaces.py tests/cli/test_main.py tests/cli/test_stability_and_plot.py \
	tests/releases/test_files.py tests/end_to_end/test_broker_limits.py

ARCH ?= amd64
POWER_CUTS ?= 1

.PHONY: demo web-demo test fleet-test lowest-test lint setup fault-test protocol-test bench deb vm-test vm-test-long constraints

demo: .venv/has-demo
	@$(NEED) $(FONT_PACKAGES)
	@$(BIN)/paraph demo

web-demo: .venv/has-demo
	@$(NEED) $(FONT_PACKAGES) mosquitto
	@$(BIN)/paraph demo --web

test: setup
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

# The office's tests again on PostgreSQL, then a chain of real processes and the pages in Chromium.
fleet-test: setup build/$(MQTT_JS)/mqtt.esm.js
	@$(NEED) $(FLEET_PACKAGES)
	PARAPH_TEST_DATABASE=postgresql $(BIN)/pytest --numprocesses 2 \
		tests/office tests/releases/test_fleet.py \
		tests/fleet/test_*.py

build/mqtt-%/mqtt.esm.js:
	@command -v npm >/dev/null || $(NEED) npm
	mkdir -p $(@D)
	cd $(@D) && npm pack --silent mqtt@$* && \
		tar --extract --file mqtt-$*.tgz --strip-components 2 package/dist/$(@F)

# Turns each lower bound in pyproject.toml into a pin. The test tools keep their usual versions.
lowest-test: setup
	$(PYTHON) -m venv --clear $(LOWEST)
	sed -nE '/^dependencies/,/^dev /s/.*"([[:alnum:]_.-]+)(\[.*\])?>=([0-9.]+).*/\1==\3/p' \
		pyproject.toml >$(LOWEST)/pins.txt
	$(LOWEST)/bin/pip install --quiet --disable-pip-version-check --no-compile \
		--constraint $(LOWEST)/pins.txt --editable '.[demo,office,plot]' \
		$$(grep -E '^(hypothesis|psutil|pytest|pytest-timeout)==' constraints.txt)
	$(LOWEST)/bin/pytest --quiet --disable-warnings $(LOWEST_TESTS)

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/mypy deploy/paraph_setup
	$(BIN)/lint-imports

setup:
	@$(NEED) $(TEST_PACKAGES) $(FONT_PACKAGES)
	@$(MAKE) --no-print-directory --silent .venv/has-dev

# The long fault run. `make test` has a short one.
fault-test: setup
	$(BIN)/python -m tests.faults --kills 500

# The office's protocol under any mix of faults. `make test` has a short run.
protocol-test: setup
	$(BIN)/python -m tests.office.test_protocol 100000

# On real signatures if there are any, and otherwise on synthetic ones.
bench: setup
	$(BIN)/python -m benchmarks $(if $(PARAPH_DATA),$(PARAPH_DATA)/mcyt/manifest.csv)

deb: deb-amd64 deb-arm64

deb-%: | $(BIN)/pip
	@$(NEED) $(DEB_PACKAGES)
	deploy/debian/build $*

# The VM test upgrades from this package. It never changes, so it is built once.
dist/released/paraph_0.1.0_%.deb: | $(BIN)/pip
	deploy/debian/build-commit 1565184 $* $@

vm-test: | $(BIN)/pip
	@$(NEED) $(DEB_PACKAGES) $(VM_PACKAGES) $(VM_PACKAGES_$(ARCH))
	@$(MAKE) --no-print-directory --jobs 2 dist/released/paraph_0.1.0_$(ARCH).deb deb-$(ARCH)
	$(BIN)/python -m tests.vm $(ARCH) --power-cuts $(POWER_CUTS)

vm-test-long:
	$(MAKE) vm-test ARCH=amd64 POWER_CUTS=10
	$(MAKE) vm-test ARCH=arm64

# Pins what .venv holds. Run it on Python 3.11, whose versions also install on the later ones.
constraints:
	{ echo '# The tested versions, written by `make constraints`.'; \
	  $(BIN)/python -m pip freeze --exclude-editable; } >constraints.txt

$(BIN)/pip:
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || $(NEED) ca-certificates python3-venv
	$(PYTHON) -m venv .venv

.venv/has-%: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing paraph[$*] into .venv" >&2
	@$(INSTALL) --editable '.[$*]'
	@touch $@
