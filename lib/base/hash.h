/* lib/base/hash.h - A fast hash that is the same on every machine and run. It keeps no secrets. */
#pragma once

#include "lib/base/base.h"

/* Chain calls through `seed` to hash several values. */
uint64_t hash_str(uint64_t seed, str bytes);
uint64_t hash_uint(uint64_t seed, uint64_t value);
