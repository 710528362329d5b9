# make test-models    the summariser, extractor and embedder against llama.cpp's real server

.PHONY: test-models

test-models: test-setup
	@$(SUBMAKE) all models
	$(TEST_ENV) $(VENV)/bin/python -m pytest tests/models
