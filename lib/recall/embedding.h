/* lib/recall/embedding.h - A text's vector from the operator's model, as the bytes that are stored.
 *
 * The bytes name the space that the vector lies in, so that two models' are never compared.
 */
#pragma once

#include <jansson.h>

#include "lib/base/arena.h"

/* E_INVALID unless `numbers` is a list of 1 to 8,192 numbers, not all 0. */
FALLIBLE embedding_read(const json_t *numbers, uint64_t space, struct arena *arena, str *out);

/* Stands for a text that the model would not take, so that it is not sent again. */
FALLIBLE embedding_blank(uint64_t space, struct arena *arena, str *out);

bool embedding_is_in(str embedding, uint64_t space);

/* False unless both are vectors of one space and size. */
bool embedding_cosine(str a, str b, float *out);
