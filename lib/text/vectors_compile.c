#include "lib/text/vectors.h"

#include "lib/text/dot.h"
#include "lib/text/model_file.h"
#include "lib/text/safetensors.h"
#include "lib/text/vectors_file.h"

/* BERT's name for its input embeddings, then those of Sentence Transformers and Model2Vec. */
static FALLIBLE find_embeddings(str model, struct arena *arena, struct matrix *out)
{
    static const char *const names[] = { "word_embeddings.weight", "embedding.weight",
                                         "embeddings" };

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        err failure = safetensors_read(model, names[i], arena, out);

        if (failure.kind != E_MISSING)
            return failure;
    }
    return FAIL(E_INVALID, "model.safetensors holds no word embeddings");
}

static FALLIBLE read_vocabulary(str text, size_t count, struct arena *arena, str **out)
{
    size_t lines = 0;

    NEED(*out = arena_alloc(arena, count, sizeof **out));
    if (str_starts_with(text, STR("\xef\xbb\xbf")))
        text = str_slice(text, 3, text.len);
    for (; str_trim(text).len && lines < count; lines++) {
        const char *newline = memchr(text.ptr, '\n', text.len);
        size_t len = newline ? (size_t)(newline - text.ptr) + 1 : text.len;

        (*out)[lines] = str_trim(str_slice(text, 0, len));
        text = str_slice(text, len, text.len);
    }
    if (lines != count || str_trim(text).len)
        return FAIL(E_INVALID, "vocab.txt does not have one line for each of the model's rows");
    return OK;
}

/* [CLS], [unused7] and the like spell no word, and would only skew the mean. */
static bool is_special(str piece)
{
    return !piece.len || (piece.len > 1 && piece.ptr[0] == '[');
}

static void centre(struct matrix *matrix, const str *pieces)
{
    double sums[VECTOR_DIMS_MAX] = { 0 }, count = 0;

    for (size_t row = 0; row < matrix->rows; row++) {
        if (is_special(pieces[row]))
            continue;
        for (size_t i = 0; i < matrix->columns; i++)
            sums[i] += matrix->values[row * matrix->columns + i];
        count++;
    }
    for (size_t row = 0; row < matrix->rows; row++)
        for (size_t i = 0; i < matrix->columns; i++)
            matrix->values[row * matrix->columns + i] -= (float)(sums[i] / MAX(count, 1));
}

static void write_pieces(const struct vectors *table, const str *pieces)
{
    uint64_t *slots = (uint64_t *)table->pieces;

    for (size_t row = 0; row < table->header->row_count; row++) {
        bool continues = pieces[row].len > 2 && str_starts_with(pieces[row], STR("##"));
        uint64_t hash =
            piece_hash(str_slice(pieces[row], continues ? 2 : 0, pieces[row].len), continues);

        if (!is_special(pieces[row]))
            slots[vectors_piece_slot(table, hash)] = (hash & ~(uint64_t)PIECE_ROW_MASK) | row;
    }
}

static void write_rows(const struct vectors *table, const struct matrix *matrix)
{
    for (size_t row = 0; row < matrix->rows; row++)
        ((float *)table->scales)[row] =
            dot_quantize(matrix->values + row * matrix->columns, matrix->columns,
                         (int8_t *)table->rows + row * table->header->dims);
}

static FALLIBLE build_table(str model, str vocabulary, struct arena *arena, str *out)
{
    struct matrix matrix;
    str *pieces;

    TRY(find_embeddings(model, arena, &matrix));
    if (matrix.columns > VECTOR_DIMS_MAX || matrix.rows > PIECE_ROW_MASK)
        return FAIL(E_LIMIT, "the model has over 1,024 dimensions or a million rows");
    TRY(read_vocabulary(vocabulary, matrix.rows, arena, &pieces));
    centre(&matrix, pieces);

    struct vectors table;
    struct vectors_header sizes = { .dims = (uint32_t)(matrix.columns + 31) / 32 * 32,
                                    .row_count = (uint32_t)matrix.rows,
                                    .piece_slots = 8 };
    while (sizes.piece_slots < 2 * matrix.rows)
        sizes.piece_slots *= 2;
    memcpy(sizes.magic, VECTORS_MAGIC, sizeof sizes.magic);

    size_t size = vectors_lay_out(&sizes, &table);
    struct vectors_header *header;
    NEED(header = arena_alloc(arena, size, 1));
    *header = sizes;
    vectors_lay_out(header, &table);
    write_pieces(&table, pieces);
    write_rows(&table, &matrix);
    *out = (str){ (const char *)header, size };
    header->fingerprint = hash_str(0, *out);
    return OK;
}

err vectors_compile(const char *source_dir, const char *models_dir)
{
    __attribute__((cleanup(model_file_unmap))) str model = { 0 }, vocabulary = { 0 };
    SCRATCH(arena);
    str table;

    TRY(model_file_map(source_dir, "model.safetensors", &model));
    TRY(model_file_map(source_dir, "vocab.txt", &vocabulary));
    TRY(build_table(model, vocabulary, &arena, &table));
    return model_file_write(models_dir, VECTORS_FILE, table);
}
