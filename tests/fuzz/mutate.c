/* tests/fuzz/mutate.c - Changes the JSON in an input a value at a time.
 *
 * Nearly every change of a byte breaks the syntax, and so never reaches what reads the values.
 */
#include "tests/fuzz/fuzz.h"

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t len, size_t room);

struct values {
    struct value {
        str span;
        const char *member; /* where its key starts; or it does, in a list */
    } items[512];
    size_t count;
};

static void gather(str span, struct values *out)
{
    struct json_walk walk = json_walk(span, span.ptr[0] == '[' ? '[' : '{');

    for (str key = { 0 }, item;
         out->count < COUNT_OF(out->items) && json_walk_next(&walk, &key, &item);) {
        out->items[out->count++] = (struct value){ item, key.ptr ? key.ptr - 1 : item.ptr };
        gather(item, out);
    }
}

static str odd_value(unsigned number)
{
    static const char *const values[] = {
        "null",
        "true",
        "0",
        "-1",
        "1",
        "60",
        "300",
        "1e300",
        "4294967296",
        "{}",
        "[]",
        "[{}]",
        "[null]",
        "\"\"",
        "\" \"",
        "\"\\n\"",
        "\"\\u0000\"",
        "\"user\"",
        "\"system\"",
        "\"assistant\"",
        "\"tool\"",
        "\"anthropic\"",
        "\"openai\"",
        "\"responses\"",
        "\"text\"",
        "\"1s\"",
        "\"9999-12-31\"",
        "\"0001-01-01\"",
        "\"4111 1111 1111 1111\"",
    };

    return str_from(values[number % COUNT_OF(values)]);
}

static str whole_member(struct value value)
{
    return (str){ value.member, (size_t)(value.span.ptr - value.member) + value.span.len };
}

/* Replaces a value with an odd one or with another of the input's, or adds another beside it. */
static void change_value(str input, const struct values *values, unsigned *seed, struct buffer *out)
{
    struct value target = values->items[(size_t)rand_r(seed) % values->count];
    struct value other = values->items[(size_t)rand_r(seed) % values->count];
    size_t from = (size_t)(target.span.ptr - input.ptr), to = from + target.span.len;
    bool alike = (target.member == target.span.ptr) == (other.member == other.span.ptr);
    bool adds = alike && rand_r(seed) % 2;

    CHECK(buffer_room(out, input.len));
    buffer_add(out, str_slice(input, 0, adds ? to : from));
    buffer_add(out, adds ? STR(",") : STR(""));
    buffer_add(out, adds               ? whole_member(other)
                    : rand_r(seed) % 2 ? other.span
                                       : odd_value((unsigned)rand_r(seed)));
    buffer_add(out, str_slice(input, to, input.len));
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t len, size_t room, unsigned seed)
{
    str input = { (const char *)bytes, len };
    struct values values = { 0 };
    SCRATCH(scratch);
    struct buffer changed = { .arena = &scratch };

    for (str rest = input; rest.len;) {
        str line = fuzz_take(&rest, '\n');
        const char *brace = line.len ? memchr(line.ptr, '{', line.len) : NULL;

        if (brace)
            gather(str_slice(line, (size_t)(brace - line.ptr), line.len), &values);
    }
    if (values.count && rand_r(&seed) % 3)
        change_value(input, &values, &seed, &changed);
    if (!changed.len || changed.len > room)
        return LLVMFuzzerMutate(bytes, len, room);
    memcpy(bytes, changed.ptr, changed.len);
    return changed.len;
}
