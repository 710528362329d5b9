#include "lib/text/lexicon.h"

#include <unistr.h>

#include "lib/base/table.h"
#include "lib/text/vectors_file.h"
#include "lib/text/words.h"

/* A cosine below this is chance. */
static const float LEAST_COSINE = 0.2f;

enum { POWER_ITERATIONS = 40, SWEPT_TOGETHER = 256 };

static float *row_of(const struct matrix *matrix, size_t row)
{
    return matrix->values + row * matrix->columns;
}

static FALLIBLE new_matrix(size_t rows, size_t columns, struct arena *arena, struct matrix *out)
{
    *out = (struct matrix){ arena_alloc(arena, rows, columns * sizeof(float)), rows, columns };
    NEED(out->values);
    return OK;
}

/* 0 unless the piece is a word with a topic. Single letters of any script are all alike. */
static FALLIBLE stem_of_piece(str piece, uint64_t *out)
{
    SCRATCH(arena);
    struct words words;

    *out = 0;
    if (u8_check((const uint8_t *)piece.ptr, piece.len))
        return OK;
    TRY(words_split(piece, &arena, &words));

    const struct word *word = words.items;
    if (words.count == 1 && word->kind == WORD_PLAIN && !word->stop &&
        word->to - word->from == piece.len && u8_mbsnlen((const uint8_t *)piece.ptr, piece.len) > 1)
        *out = word->stem;
    return OK;
}

err lexicon_gather(const str *pieces, const struct matrix *embeddings, struct arena *arena,
                   struct stem_vectors *out)
{
    __attribute__((cleanup(table_clear))) struct table sums = { 0 };
    size_t most = MIN(embeddings->rows, LEXICON_STEMS_MAX), dims = embeddings->columns, count = 0;

    NEED(out->stems = arena_alloc(arena, most, sizeof *out->stems));
    TRY(new_matrix(most, dims, arena, &out->matrix));
    for (size_t row = 0; row < embeddings->rows && count < most; row++) {
        uint64_t stem;

        TRY(stem_of_piece(pieces[row], &stem));
        if (!stem)
            continue;

        float *sum = table_find(&sums, stem, &(size_t){ 0 });
        if (!sum) {
            out->stems[count] = stem;
            sum = row_of(&out->matrix, count++);
            TRY(table_add(&sums, stem, sum));
        }
        floats_add(sum, row_of(embeddings, row), 1, dims);
    }
    out->matrix.rows = count;
    for (size_t row = 0; row < count; row++)
        floats_normalise(row_of(&out->matrix, row), dims);
    return OK;
}

static void offer(struct lexicon_entry *entry, size_t number, float cosine)
{
    uint8_t closeness = (uint8_t)(MIN(cosine, 1) * 255);
    size_t at = LEXICON_RELATED - 1;

    if (closeness <= entry->closeness[at])
        return;
    for (; at && entry->closeness[at - 1] < closeness; at--) {
        entry->related[at] = entry->related[at - 1];
        entry->closeness[at] = entry->closeness[at - 1];
    }
    entry->related[at] = (uint16_t)number;
    entry->closeness[at] = closeness;
}

/* Compares every pair once, against a block of rows at a time so that the block stays in cache. */
static FALLIBLE write_related(const struct matrix *stems, struct arena *arena,
                              struct lexicon_entry *entries)
{
    size_t dims = stems->columns;
    int8_t *rows;
    float *scales;

    NEED(rows = arena_alloc(arena, stems->rows, dims));
    NEED(scales = arena_alloc(arena, stems->rows, sizeof *scales));
    for (size_t i = 0; i < stems->rows; i++)
        scales[i] = dot_quantize(row_of(stems, i), dims, rows + i * dims);

    for (size_t first = 0; first < stems->rows; first += SWEPT_TOGETHER)
        for (size_t i = first + 1; i < stems->rows; i++) {
            size_t count = MIN(i - first, SWEPT_TOGETHER);
            int32_t products[SWEPT_TOGETHER];

            dot_sweep(rows + i * dims, rows + first * dims, count, dims, products);
            for (size_t j = first; j < first + count; j++) {
                float cosine = (float)products[j - first] * scales[i] * scales[j];

                if (cosine > LEAST_COSINE) {
                    offer(&entries[i], j + 1, cosine);
                    offer(&entries[j], i + 1, cosine);
                }
            }
        }
    return OK;
}

/* Orthogonal iteration on the covariance: the axes come to span its leading eigenvectors. */
static FALLIBLE find_axes(const struct matrix *stems, struct arena *arena, struct matrix *axes)
{
    size_t dims = stems->columns;
    struct matrix covariance;

    TRY(new_matrix(dims, dims, arena, &covariance));
    for (size_t row = 0; row < stems->rows; row++)
        for (size_t i = 0; i < dims; i++)
            floats_add(row_of(&covariance, i), row_of(stems, row), row_of(stems, row)[i], dims);

    TRY(new_matrix(MIN(SKETCH_DIMS, dims), dims, arena, axes));
    for (size_t axis = 0; axis < axes->rows; axis++)
        row_of(axes, axis)[axis] = 1;
    for (size_t round = 0; round < POWER_ITERATIONS; round++)
        for (size_t axis = 0; axis < axes->rows; axis++) {
            float next[VECTOR_DIMS_MAX];

            for (size_t i = 0; i < dims; i++)
                next[i] = floats_dot(row_of(&covariance, i), row_of(axes, axis), dims);
            for (size_t earlier = 0; earlier < axis; earlier++)
                floats_add(next, row_of(axes, earlier),
                           -floats_dot(next, row_of(axes, earlier), dims), dims);
            floats_normalise(next, dims);
            memcpy(row_of(axes, axis), next, dims * sizeof *next);
        }
    return OK;
}

err lexicon_compile(const struct stem_vectors *stems, struct arena *arena,
                    const struct vectors *table)
{
    const struct matrix *matrix = &stems->matrix;
    struct matrix axes;

    TRY(find_axes(matrix, arena, &axes));
    for (size_t row = 0; row < matrix->rows; row++) {
        float projected[SKETCH_DIMS] = { 0 };

        for (size_t axis = 0; axis < axes.rows; axis++)
            projected[axis] = floats_dot(row_of(matrix, row), row_of(&axes, axis), axes.columns);
        lexicon_sketch(projected, table->entries[row].sketch);
        numbering_put(table->stems, stems->stems[row], row + 1);
    }
    return write_related(matrix, arena, table->entries);
}
