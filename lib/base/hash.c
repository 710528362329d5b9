#include "lib/base/hash.h"

#include <endian.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

uint64_t hash_str(uint64_t seed, str bytes)
{
    return XXH3_64bits_withSeed(bytes.len ? bytes.ptr : "", bytes.len, seed);
}

uint64_t hash_uint(uint64_t seed, uint64_t value)
{
    uint64_t bytes = htole64(value);

    return XXH3_64bits_withSeed(&bytes, sizeof bytes, seed);
}
