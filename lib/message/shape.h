/* lib/message/shape.h - Looks into the JSON of a message. For this folder alone. */
#pragma once

#include "lib/message/message.h"

/* NULL where the member is missing or null: an SDK dumps what is unset as null. */
static inline json_t *member(const json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key);

    return json_is_null(value) ? NULL : value;
}

static inline str member_str(const json_t *object, const char *key)
{
    return json_str(json_object_get(object, key));
}

/* `words` are separated by single spaces. */
bool shape_among(str word, const char *words);

static inline bool has_type(const json_t *object, const char *types)
{
    return shape_among(member_str(object, "type"), types);
}

bool shape_ends_with(str text, str end);

/* E_INVALID, with `key` in the fault, unless the member is a string. */
FALLIBLE shape_need_str(const json_t *object, const char *key, str *out);

/* Compact JSON. */
FALLIBLE shape_dump(const json_t *value, struct arena *arena, str *out);

/* Reads a string or a list of blocks into parts, and leaves room for `spare` more. */
FALLIBLE blocks_read(json_t *content, size_t spare, struct arena *arena, struct part **parts,
                     size_t *count);

/* Fills a result's `contents` and `text`. `content` may be NULL, or any JSON. */
FALLIBLE blocks_read_result(json_t *content, struct arena *arena, struct part *result);

/* Whose blocks these are, or FORMAT_COUNT where they do not say. */
enum format blocks_origin(const json_t *content);
