# make test-models    the summariser, extractor and embedder against llama.cpp's real server

.PHONY: test-models

test-models: test-setup
	@$(SUBMAKE) all models $(VENV)/models-installed
	$(TEST_ENV) $(VENV)/bin/python -m pytest tests/models

$(VENV)/models-installed: tests/models/requirements.txt
	@echo "Installing the Python packages of $< into $(VENV)"
	@$(VENV)/bin/pip install --quiet --disable-pip-version-check -r $<
	@touch $@
