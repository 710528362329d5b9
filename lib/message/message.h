/* lib/message/message.h - One model for the messages of every provider.
 *
 * A message is stored as the JSON that was sent, and read into this model when it is needed.
 */
#pragma once

#include "lib/base/arena.h"

enum format { FORMAT_OPENAI, FORMAT_ANTHROPIC, FORMAT_RESPONSES, FORMAT_TEXT, FORMAT_COUNT };

FALLIBLE format_parse(str name, enum format *out);
const char *format_name(enum format format);

enum role {
    ROLE_SYSTEM,
    ROLE_USER, /* starts a turn */
    ROLE_ASSISTANT,
    ROLE_TOOL /* holds tool results, whatever role its provider gives it */
};

enum part_kind {
    PART_TEXT,
    PART_IMAGE,
    PART_FILE,
    PART_CALL,
    PART_RESULT,
    PART_THINKING,
    PART_OTHER
};

struct part {
    enum part_kind kind;
    str text;    /* the text; a call's arguments; all the text of a result */
    str call_id; /* of a call or a result */
    str name;    /* the tool's, where it is given */
    bool is_error;
};

struct message {
    enum role role;
    str name; /* the speaker, where it is given */
    struct part *parts;
    size_t part_count;
};

/* Takes a bare message in any provider's shape. What it accepts can be rendered in every format;
 * all else is E_INVALID, with the field in the fault. */
FALLIBLE message_read(str json, struct arena *arena, struct message *out);

/* What a person would search it by: its text, calls and results, without thinking or base64. */
FALLIBLE message_text(const struct message *message, struct arena *arena, str *out);

/* The input tokens in a `usage` of any provider's shape, or in a bare number. */
struct usage {
    uint32_t input_tokens, cache_read_tokens, cache_write_tokens;
};

FALLIBLE usage_read(str json, struct arena *arena, struct usage *out);
