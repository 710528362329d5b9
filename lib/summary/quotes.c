#include "lib/summary/quotes.h"

err quotes_read(str block, struct arena *arena, struct quotes *out)
{
    *out = (struct quotes){ 0 };
    for (const char *end; block.len && (end = memchr(block.ptr, '\n', block.len));) {
        size_t len = (size_t)(end - block.ptr);

        TRY(arena_reserve(arena, &out->lines, &out->capacity, out->count + 1, sizeof(str)));
        out->lines[out->count++] = str_slice(block, 0, len);
        block = str_slice(block, len + 1, block.len);
    }
    return OK;
}

/* The lead is `user`, `user Ann` or `user Ann, asked "Shall I?"`. */
static bool names(str lead, str speaker)
{
    const char *colon = memchr(lead.ptr, ':', lead.len);
    const char *asked = memmem(lead.ptr, lead.len, ", asked \"", strlen(", asked \""));

    if (colon && (!asked || colon < asked))
        return false;
    lead.len = asked ? (size_t)(asked - lead.ptr) : lead.len;

    const char *space = memchr(lead.ptr, ' ', lead.len);
    return str_equal(str_slice(lead, space ? (size_t)(space - lead.ptr) + 1 : 0, lead.len),
                     speaker);
}

bool quotes_hold(const struct quotes *quotes, str speaker, str text)
{
    text = str_trim(text);
    for (size_t i = 0; i < quotes->count; i++) {
        str line = quotes->lines[i];
        size_t colon = line.len - text.len - 2;

        if (line.len > text.len + 2 && line.ptr[colon] == ':' &&
            str_equal(str_slice(line, colon + 2, line.len), text) &&
            names(str_slice(line, 0, colon), speaker))
            return true;
    }
    return false;
}
