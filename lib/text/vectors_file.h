/* lib/text/vectors_file.h - The compiled table, shared by its writer and its reader.
 *
 *     header | pieces (a hash table) | rows | a scale for each row
 *
 * It is made on the machine that reads it, in that machine's byte order.
 */
#pragma once

#include "lib/base/hash.h"

#define VECTORS_FILE "words.vectors"
#define VECTORS_MAGIC "ctxdvec1"

enum { PIECE_ROW_BITS = 20, PIECE_ROW_MASK = (1 << PIECE_ROW_BITS) - 1 };

struct vectors_header {
    char magic[8];
    uint64_t fingerprint;
    uint32_t dims, row_count;
    uint32_t piece_slots; /* a power of two, at least twice `row_count` */
    char padding[36];     /* rows start on a cache line */
};

struct vectors {
    str file;
    const struct vectors_header *header;
    const uint64_t *pieces; /* a piece's hash with its row in the low bits, or 0 */
    const float *scales;
    const int8_t *rows;
};

/* Points the parts into the bytes that follow `header`, and returns the size of the whole. */
size_t vectors_lay_out(const struct vectors_header *header, struct vectors *out);

/* `continues` is WordPiece's ## prefix. */
static inline uint64_t piece_hash(str text, bool continues)
{
    return hash_str(continues, text);
}

/* The slot that holds the piece, or the empty one where it belongs. */
size_t vectors_piece_slot(const struct vectors *vectors, uint64_t hash);
