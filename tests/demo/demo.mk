# make demo       plays a conversation against a throw-away daemon

.PHONY: demo

demo: setup
	@$(SUBMAKE) all models
	@$(TEST_ENV) $(PYTHON) -m tests.demo.play
