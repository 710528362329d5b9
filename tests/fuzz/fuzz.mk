# make fuzz             every target, for a seeded second or so; with STRESS=1, for a minute
# make fuzz-json        one target; FUZZ_OPTIONS=-max_total_time=600 goes to libFuzzer
#
# An input that fails is left in build/fuzz/. Once it is mended, keep it with the target's seeds.

FUZZ_BUILD = build/fuzz
FUZZ_TARGETS = $(notdir $(wildcard tests/fuzz/seeds/*))
FUZZER = $(FUZZ_BUILD)/fuzzer

# Optimising would take longer than the short run does.
FLAGS_fuzz = -O0 -gline-tables-only -fsanitize=fuzzer-no-link,address,undefined \
	-fno-sanitize-recover=all

.PHONY: fuzz fuzzer

fuzz: $(FUZZ_TARGETS:%=fuzz-%)

fuzzer:
	+@$(SUBMAKE) -s BUILD=$(FUZZ_BUILD) CC=clang VARIANT_FLAGS='$(FLAGS_fuzz)' $(FUZZER)

$(FUZZER): $(patsubst %.c,$(FUZZ_BUILD)/%.o,$(wildcard tests/fuzz/*.c)) $(FUZZ_BUILD)/libcontextd.a
	@$(LINK) -fsanitize=fuzzer

# Only a long run builds on what earlier ones found.
fuzz-%: fuzzer
	@$(if $(STRESS),,rm -rf $(FUZZ_BUILD)/found/$*;) mkdir -p $(FUZZ_BUILD)/found/$*
	@$(TEST_ENV) $(FUZZER) --target=$* -dict=tests/fuzz/words.dict -timeout=60 \
		$(if $(STRESS),-max_total_time=60,-seed=1 --short) -artifact_prefix=$(FUZZ_BUILD)/$*- \
		$(FUZZ_OPTIONS) $(FUZZ_BUILD)/found/$* tests/fuzz/seeds/$* >$(FUZZ_BUILD)/$*.log 2>&1 \
		|| { tail -n 80 $(FUZZ_BUILD)/$*.log; exit 1; }
	@echo "  FUZZ $*: $$(grep '^Done' $(FUZZ_BUILD)/$*.log)"
