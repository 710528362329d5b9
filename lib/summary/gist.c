#include "lib/summary/gist.h"

#include "lib/summary/fields.h"

enum {
    LEAST_TEXT_TOKENS = 32, /* a shorter start and end tell nothing */
    MOST_GIST_TOKENS = 200,
    SLACK_TOKENS = 2, /* the pieces' counts only nearly add up */
};

static void keep_missing_identifiers(struct fields *fields, str kept)
{
    size_t count = 0;

    for (size_t i = 0; i < fields->count; i++)
        if (fields->items[i].is_identifier && !str_contains(kept, fields->items[i].value))
            fields->items[count++] = fields->items[i];
    fields->count = count;
}

/* Writes nothing where no identifier fits. */
static FALLIBLE write_gist(const struct tokenizer *tokenizer, struct notes *notes,
                           struct fields *fields, uint32_t limit_tokens, struct buffer *out)
{
    struct piece opening = { .text = STR("[left out:"), .flags = PIECE_ALWAYS | PIECE_OPENS };
    struct line line = { 0 };

    notes_add_piece(notes, &line, 0, opening);
    fields_add(notes, &line, fields, (struct field_worth){ .identifier_weight = 100 });
    TRY(notes_add_line(notes, line));
    TRY(notes_choose_bare(notes, tokenizer, left_over(limit_tokens, SLACK_TOKENS)));
    if (notes->lines->kept) {
        notes_write_line(notes->lines, out);
        buffer_add(out, STR("]\n"));
    }
    return OK;
}

/* `out` is left as it is where the longer marker is itself over the limit. */
static FALLIBLE cut_again(const struct tokenizer *tokenizer, str text, struct cut cut,
                          struct arena *arena, struct counted *out)
{
    struct counted kept;

    TRY(cut_text(tokenizer, text, cut, arena, &kept));
    if (!kept.text.ptr) {
        kept.text = str_trim(cut.marker);
        TRY(tokenizer_count(tokenizer, kept.text, &kept.tokens));
    }
    if (kept.tokens <= cut.limit_tokens)
        *out = kept;
    return OK;
}

err gist_cut(const struct tokenizer *tokenizer, str text, struct cut cut, struct arena *arena,
             struct counted *out)
{
    SCRATCH(work);
    struct notes notes = { .arena = &work };
    struct buffer marker = { .arena = arena };
    struct cut shorter = cut;
    struct counted sure; /* what stays however long the gist is */
    struct fields fields;
    uint32_t marker_tokens, spare, gist_tokens;

    TRY(cut_text(tokenizer, text, cut, arena, out));
    if (out->text.ptr == text.ptr || !fields_read(&notes, text, &fields))
        return notes.failure;
    TRY(tokenizer_count(tokenizer, cut.marker, &marker_tokens));
    spare = left_over(cut.limit_tokens, marker_tokens);
    gist_tokens = spare / 3 < LEAST_TEXT_TOKENS ? spare : MIN(spare * 2 / 3, MOST_GIST_TOKENS);
    shorter.limit_tokens -= gist_tokens;
    TRY(cut_text(tokenizer, text, shorter, &work, &sure));
    keep_missing_identifiers(&fields, sure.text.ptr ? sure.text : STR(""));
    buffer_add(&marker, cut.marker);
    TRY(write_gist(tokenizer, &notes, &fields, gist_tokens, &marker));
    TRY(buffer_finish(&marker, &cut.marker));
    return cut.marker.len > shorter.marker.len ? cut_again(tokenizer, text, cut, arena, out) : OK;
}
