/* tests/fuzz/served.h - The whole daemon, on a thread of the fuzzer, behind a Unix socket. */
#pragma once

#include "tests/fuzz/fuzz.h"

#define USER "/v1/tenants/t/users/u"

struct answer {
    long status;
    str body;
};

/* Starts the daemon if need be. Fails on a 5xx, and on an answer that is not the JSON it claims. */
struct answer served_ask(const char *method, const char *path, str body, struct arena *arena);

/* Sends each line of `METHOD PATH BODY`, where a path that starts with ~ is under USER. */
void served_play(str script, struct arena *arena);

/* Gives USER a thread `h` with a summary, a tail and a tool step, some facts and a corpus. */
void served_populate(struct arena *arena);

/* Erases the tenant, so that one input does not bear on the next. */
void served_clear(struct arena *arena);

void served_stop(void);
