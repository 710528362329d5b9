/* lib/text/vectors.h - Static word vectors, mapped read-only from the models folder. Threads: any.
 */
#pragma once

#include "lib/base/base.h"

struct vectors;

FALLIBLE vectors_open(const char *models_dir, struct vectors **out);
void vectors_close(struct vectors *vectors);

/* Differs between models. */
uint64_t vectors_fingerprint(const struct vectors *vectors);
