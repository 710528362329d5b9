#include "lib/text/vectors.h"

#include <math.h>
#include <stdlib.h>

#include "lib/text/model_file.h"
#include "lib/text/vectors_file.h"

size_t vectors_lay_out(const struct vectors_header *header, struct vectors *out)
{
    out->header = header;
    out->pieces = (const uint64_t *)(header + 1);
    out->rows = (const int8_t *)(out->pieces + header->piece_slots);
    out->scales = (const float *)(out->rows + (size_t)header->row_count * header->dims);
    return (size_t)((const char *)(out->scales + header->row_count) - (const char *)header);
}

size_t vectors_piece_slot(const struct vectors *vectors, uint64_t hash)
{
    size_t mask = vectors->header->piece_slots - 1, at = hash & mask;

    while (vectors->pieces[at] && (vectors->pieces[at] ^ hash) >> PIECE_ROW_BITS)
        at = (at + 1) & mask;
    return at;
}

static FALLIBLE read_table(const char *models_dir, struct vectors *vectors)
{
    TRY(model_file_map(models_dir, VECTORS_FILE, &vectors->file));

    const struct vectors_header *header = (const struct vectors_header *)vectors->file.ptr;
    if (vectors->file.len < sizeof *header || !str_starts_with(vectors->file, STR(VECTORS_MAGIC)) ||
        header->dims > VECTOR_DIMS_MAX || vectors_lay_out(header, vectors) != vectors->file.len)
        return FAIL(E_CORRUPT, "the word vectors are damaged, or of another version");
    return OK;
}

err vectors_open(const char *models_dir, struct vectors **out)
{
    struct vectors *vectors;

    NEED(vectors = calloc(1, sizeof *vectors));

    err failure = read_table(models_dir, vectors);
    if (failure.kind)
        vectors_close(vectors);
    else
        *out = vectors;
    return failure;
}

void vectors_close(struct vectors *vectors)
{
    if (vectors)
        model_file_unmap(&vectors->file);
    free(vectors);
}

uint64_t vectors_fingerprint(const struct vectors *vectors)
{
    return vectors->header->fingerprint;
}

size_t vectors_dims(const struct vectors *vectors)
{
    return vectors->header->dims;
}

/* WordPiece: the longest piece that fits, then the same for the rest. */
size_t vectors_spell(const struct vectors *vectors, str word, uint32_t rows[VECTOR_PIECES_MAX])
{
    size_t count = 0;

    if (word.len > VECTOR_PIECES_MAX)
        return 0;
    for (size_t from = 0, to = word.len; from < word.len;) {
        uint64_t hash = piece_hash(str_slice(word, from, to), from > 0);
        uint64_t piece = vectors->pieces[vectors_piece_slot(vectors, hash)];

        if (piece) {
            rows[count++] = piece & PIECE_ROW_MASK;
            from = to;
            to = word.len;
        } else if (--to == from) {
            return 0;
        }
    }
    return count;
}

const int8_t *vectors_row(const struct vectors *vectors, uint32_t row, float *scale)
{
    *scale = vectors->scales[row];
    return vectors->rows + (size_t)row * vectors->header->dims;
}

/* The loops run over blocks of a fixed size, which the compiler turns into vector instructions. */
enum { BLOCK = 32 };

static void add_row(const int8_t *restrict row, float scale, size_t dims, float *restrict sum)
{
    for (size_t at = 0; at < dims; at += BLOCK, row += BLOCK, sum += BLOCK)
        for (size_t i = 0; i < BLOCK; i++)
            sum[i] += scale * (float)row[i];
}

static void normalise(float *vector, size_t dims)
{
    float squares[BLOCK] = { 0 }, total = 0;

    for (const float *block = vector; block < vector + dims; block += BLOCK)
        for (size_t i = 0; i < BLOCK; i++)
            squares[i] += block[i] * block[i];
    for (size_t i = 0; i < BLOCK; i++)
        total += squares[i];

    float scale = total > 0 ? 1 / sqrtf(total) : 0;
    for (float *block = vector; block < vector + dims; block += BLOCK)
        for (size_t i = 0; i < BLOCK; i++)
            block[i] *= scale;
}

size_t vectors_word(const struct vectors *vectors, str word, float *out)
{
    uint32_t rows[VECTOR_PIECES_MAX];
    size_t dims = vectors->header->dims, count = vectors_spell(vectors, word, rows);

    memset(out, 0, dims * sizeof *out);
    for (size_t i = 0; i < count; i++)
        add_row(vectors->rows + rows[i] * dims, vectors->scales[rows[i]], dims, out);
    normalise(out, dims);
    return count;
}
