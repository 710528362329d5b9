/* lib/text/vectors.h - Static word vectors, mapped read-only from the models folder. Threads: any.
 *
 * A word's vector is the normalised sum of its WordPiece rows in a centred int8 table.
 */
#pragma once

#include "lib/base/base.h"

enum { VECTOR_DIMS_MAX = 1024 };

struct vectors;

/* Writes the table into `models_dir`, from the model.safetensors and vocab.txt in `source_dir`. */
FALLIBLE vectors_compile(const char *source_dir, const char *models_dir);

FALLIBLE vectors_open(const char *models_dir, struct vectors **out);
void vectors_close(struct vectors *vectors);

/* Differs between models. */
uint64_t vectors_fingerprint(const struct vectors *vectors);

/* A multiple of 32, and at most VECTOR_DIMS_MAX. */
size_t vectors_dims(const struct vectors *vectors);

/* Writes the unit vector of a folded word (words.h), and returns how many pieces spelled it: the
 * more, the less it means. Where the vocabulary cannot spell it, that is 0 and `out` is zeros. */
size_t vectors_word(const struct vectors *vectors, str word, float *out);
