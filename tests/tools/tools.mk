# What the tests use from outside the daemon. They are built alike for every variant.

TEST_TOOLS = $(BUILD)/tests/tools/carve $(BUILD)/tests/tools/disk_faults.so

$(BUILD)/tests/tools/carve: tests/tools/carve.c
	@mkdir -p $(@D)
	@$(CC) -D_GNU_SOURCE $(STRICT) -O2 -o $@ $< -lsodium

$(BUILD)/tests/tools/disk_faults.so: tests/tools/disk_faults.c
	@mkdir -p $(@D)
	@$(CC) -D_GNU_SOURCE $(STRICT) -O2 -shared -fPIC -o $@ $<

http: $(TEST_TOOLS)

# make test-postgres    the HTTP tests with every daemon on PostgreSQL
.PHONY: test-postgres

http: $(BUILD)/tests/unit/test_store

test-postgres: test-setup
	@$(SUBMAKE) all models
	@CONTEXTD_TEST_STORE=postgres $(SUBMAKE) http
