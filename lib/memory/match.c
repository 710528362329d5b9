#include "lib/memory/match.h"

#include "lib/base/json.h"
#include "lib/memory/caseless.h"
#include "lib/text/json_scan.h"

enum { NESTED_STRINGS = 16 };

err match_text(const void *needle, str text, struct arena *arena, bool *matches)
{
    TRY(caseless(text, arena, &text));
    *matches = str_contains(text, *(const str *)needle);
    return OK;
}

struct matching {
    str needle;
    struct arena *arena;
    bool found;
};

static FALLIBLE look_in(struct matching *matching, str text)
{
    return matching->found ? OK
                           : match_text(&matching->needle, text, matching->arena, &matching->found);
}

static bool is_opaque(const char *key, const json_t *object, str value)
{
    static const char *const keys[] = { "role",        "type",      "status",
                                        "id",          "call_id",   "tool_call_id",
                                        "tool_use_id", "signature", "encrypted_content",
                                        "file_data" };
    str type = json_str(json_object_get(object, "type"));

    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (strcmp(key, keys[i]) == 0)
            return true;
    if (strcmp(key, "data") == 0)
        return str_equal(type, STR("base64")) || str_equal(type, STR("redacted_thinking")) ||
               json_object_get(object, "format");
    return str_starts_with(value, STR("data:")) && str_contains(value, STR(";base64,"));
}

/* A tool's arguments and results are often JSON within a string, with escapes of their own. It is
 * scanned and not parsed, since it may be large, or cut short. */
static FALLIBLE look_in_string(struct matching *matching, str text, int depth)
{
    struct buffer room = { .arena = matching->arena };
    struct json_scan scan = { .text = text };
    struct json_token token;

    TRY(look_in(matching, text));
    if (depth == NESTED_STRINGS || !str_contains(text, STR("\\")))
        return OK;
    while (!matching->found && (token = json_scan_next(&scan)).kind > TOKEN_INVALID) {
        if (!token.escaped)
            continue;
        TRY(json_scan_text(token, &room, &text));
        TRY(look_in_string(matching, text, depth + 1));
    }
    return OK;
}

/* Within what is the caller's own, such as a tool's input, every name and value is content. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static FALLIBLE look_in_json(struct matching *matching, json_t *value, bool callers_own)
{
    const char *key;
    json_t *member;
    size_t index;

    if (json_is_string(value))
        return look_in_string(matching, json_str(value), 0);
    if (callers_own && json_is_number(value)) {
        struct buffer digits = { .arena = matching->arena };
        str text;

        json_write(&digits, value);
        TRY(buffer_finish(&digits, &text));
        return look_in(matching, text);
    }
    json_array_foreach(value, index, member)
        TRY(look_in_json(matching, member, callers_own));
    json_object_foreach(value, key, member) {
        if (callers_own)
            TRY(look_in(matching, str_from(key)));
        if (callers_own || !json_is_string(member) || !is_opaque(key, value, json_str(member)))
            TRY(look_in_json(matching, member, callers_own || strcmp(key, "input") == 0));
    }
    return OK;
}

err match_item(str needle, const struct item *item, bool *matches)
{
    SCRATCH(scratch);
    JSON_IN(&scratch);
    struct matching matching = { .needle = needle, .arena = &scratch };
    str json = item_is_fact(item) ? item->metadata : item->message.json;
    json_t *value;

    TRY(look_in(&matching, item->recall.text));
    TRY(look_in(&matching, item->key));
    if (!matching.found && json.len) {
        TRY(json_parse(json, &scratch, &value));
        TRY(look_in_json(&matching, value, item_is_fact(item)));
    }
    *matches = matching.found;
    return OK;
}
