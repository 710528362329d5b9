BUILD ?= build
MODELS ?= build/models

PACKAGES = libmicrohttpd jansson lmdb libsodium libpcre2-8 inih libsystemd libcurl libpq
CFLAGS ?= -O2 -g
CPPFLAGS += -I. -D_GNU_SOURCE $(shell pkg-config --cflags $(PACKAGES))
STRICT = -std=gnu11 -pthread -Wall -Wextra -Werror -Wshadow -Wvla -Wformat=2
LDLIBS += -Wl,--as-needed $(shell pkg-config --libs $(PACKAGES)) -lunistring -lstemmer -lm

objects = $(patsubst %.c,$(BUILD)/%.o,$(wildcard $(1)))
LIB_OBJECTS = $(call objects,lib/*/*.c)
UNIT_TESTS = $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/test_*.c))

$(BUILD)/libcontextd.a: $(LIB_OBJECTS)
	rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(STRICT) $(CFLAGS) -MMD -MP -c -o $@ $<

$(UNIT_TESTS): %: %.o $(BUILD)/libcontextd.a
	$(CC) $(STRICT) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS) -lcmocka

-include $(wildcard $(BUILD)/*/*.d $(BUILD)/*/*/*.d)
