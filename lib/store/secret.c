#include "lib/store/secret.h"

#include <sodium.h>
#include <stdlib.h>

/* libsodium picks its fastest code here. It fails only where the system has no randomness. */
__attribute__((constructor)) static void start_sodium(void)
{
    if (sodium_init() < 0)
        abort();
}

void secret_random(void *out, size_t size)
{
    randombytes_buf(out, size);
}

struct digest secret_digest(str bytes)
{
    struct digest digest;

    crypto_generichash(digest.bytes, sizeof digest.bytes, (const uint8_t *)bytes.ptr, bytes.len,
                       NULL, 0);
    return digest;
}

bool secret_equal(struct digest a, struct digest b)
{
    return sodium_memcmp(a.bytes, b.bytes, sizeof a.bytes) == 0;
}
