/* lib/text/dot.h - Products of int8 vectors, in AVX2 or NEON where the processor has them.
 *
 * `dims` is a multiple of 32, and no value is -128. Every version gives the same integers.
 */
#pragma once

#include "lib/base/base.h"

/* Scales `vector` to fill -127..127, and returns what one step of `out` is worth. */
float dot_quantize(const float *vector, size_t dims, int8_t *out);

/* The product of `query` with each of `count` adjacent rows. */
void dot_sweep(const int8_t *query, const int8_t *rows, size_t count, size_t dims, int32_t *out);

/* The same in portable C, which the others are tested against. */
void dot_sweep_plain(const int8_t *query, const int8_t *rows, size_t count, size_t dims,
                     int32_t *out);

static inline int32_t dot_product(const int8_t *a, const int8_t *b, size_t dims)
{
    int32_t product;

    dot_sweep(a, b, 1, dims, &product);
    return product;
}
