/* lib/store/secret.h - Randomness and digests for the rest of the program. Threads: any. */
#pragma once

#include "lib/base/base.h"

struct digest {
    uint8_t bytes[16];
};

void secret_random(void *out, size_t size);

/* BLAKE2b. */
struct digest secret_digest(str bytes);

/* In constant time. */
bool secret_equal(struct digest a, struct digest b);
