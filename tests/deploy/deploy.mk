# make test-deploy   installs, packages and checks the units and manifests; it takes a few minutes

.PHONY: test-deploy

test-deploy: test-setup
	@daemon/install-packages.sh tests/deploy/packages.txt
	@$(VENV)/bin/pip install --quiet --disable-pip-version-check -r tests/deploy/requirements.txt
	@$(SUBMAKE) all models build/promtool
	$(TEST_ENV) $(VENV)/bin/python -m pytest tests/deploy

# Unpacked from Debian's package, since installing that would start a Prometheus server.
build/promtool:
	cd build && apt-get download -qq prometheus
	dpkg-deb --fsys-tarfile build/prometheus_*.deb | tar -xO ./usr/bin/promtool >$@
	chmod +x $@ && rm build/prometheus_*.deb
