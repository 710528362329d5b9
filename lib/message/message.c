#include "lib/base/fault.h"
#include "lib/message/shape.h"

/* A custom tool takes free text, where every other format wants a JSON object. */
static FALLIBLE read_custom_input(const json_t *call, struct arena *arena, struct part *out)
{
    struct buffer arguments = { .arena = arena };
    str input;

    TRY(shape_need_str(call, "input", &input));
    buffer_add(&arguments, STR("{\"input\":"));
    json_write_str(&arguments, input);
    buffer_add_char(&arguments, '}');
    out->family = STR("custom_tool");
    return buffer_finish(&arguments, &out->text);
}

static FALLIBLE read_function(const json_t *call, bool custom, struct arena *arena,
                              struct part *out)
{
    const json_t *arguments = member(call, "arguments");

    out->kind = PART_CALL;
    TRY(shape_need_str(call, "name", &out->name));
    if (custom)
        return read_custom_input(call, arena, out);
    out->text = arguments ? json_str(arguments) : STR("{}");
    return out->text.ptr ? OK : shape_dump(arguments, arena, &out->text);
}

static FALLIBLE read_tool_call(json_t *call, struct arena *arena, struct part *out)
{
    bool custom = has_type(call, "custom");
    const char *key = custom ? "custom" : "function";

    out->source = call;
    TRY(shape_need_str(call, "id", &out->call_id));
    return fault_in(read_function(member(call, key), custom, arena, out), "%s", key);
}

/* What Chat Completions keeps beside an assistant's content. */
static FALLIBLE read_assistant_fields(struct arena *arena, struct message *out)
{
    json_t *calls = member(out->source, "tool_calls"), *call;
    const json_t *legacy_call = member(out->source, "function_call");
    str spoken = member_str(out->source, "refusal");
    size_t i;

    if (!spoken.len)
        spoken = member_str(member(out->source, "audio"), "transcript");
    if (spoken.len && !out->part_count)
        out->parts[out->part_count++] = (struct part){ .kind = PART_TEXT, .text = spoken };
    if (calls && !json_is_array(calls))
        return fault_in(FAIL(E_INVALID, "tool_calls must be a list"), "tool_calls");
    json_array_foreach(calls, i, call) {
        TRY(fault_in(read_tool_call(call, arena, &out->parts[out->part_count++]), "tool_calls[%zu]",
                     i));
    }
    if (legacy_call && !json_array_size(calls))
        TRY(fault_in(read_function(legacy_call, false, arena, &out->parts[out->part_count++]),
                     "function_call"));
    return OK;
}

static FALLIBLE add_only_part(enum role role, enum part_kind kind, struct arena *arena,
                              struct message *out)
{
    NEED(out->parts = arena_alloc(arena, 1, sizeof *out->parts));
    out->parts[0] = (struct part){ .kind = kind, .source = out->source };
    out->part_count = 1;
    out->role = role;
    return OK;
}

static FALLIBLE read_tool_message(bool legacy, struct arena *arena, struct message *out)
{
    TRY(add_only_part(ROLE_TOOL, PART_RESULT, arena, out));
    out->origin = FORMAT_OPENAI;
    out->parts->name = member_str(out->source, "name");
    if (!legacy)
        TRY(shape_need_str(out->source, "tool_call_id", &out->parts->call_id));
    return fault_in(blocks_read_result(member(out->source, "content"), arena, out->parts),
                    "content");
}

static FALLIBLE check_part(enum role role, enum part_kind kind)
{
    if ((kind == PART_CALL || kind == PART_THINKING) && role != ROLE_ASSISTANT)
        return FAIL(E_INVALID, "only an assistant's message can hold calls or thinking");
    if (kind == PART_RESULT && role != ROLE_USER)
        return FAIL(E_INVALID, "a tool_result block belongs in a user's message");
    if (kind != PART_TEXT && role == ROLE_SYSTEM)
        return FAIL(E_INVALID, "a system message can hold only text");
    return OK;
}

static enum format find_origin(const json_t *source)
{
    enum format by_blocks = blocks_origin(member(source, "content"));

    if (json_array_size(member(source, "tool_calls")) || member(source, "function_call"))
        return FORMAT_OPENAI;
    if (json_object_get(source, "stop_reason") ||
        (has_type(source, "message") && (member(source, "model") || member(source, "usage"))))
        return FORMAT_ANTHROPIC;
    if (by_blocks != FORMAT_COUNT)
        return by_blocks;
    return has_type(source, "message") || member(source, "phase") ? FORMAT_RESPONSES
                                                                  : FORMAT_OPENAI;
}

static FALLIBLE read_spoken(enum role role, struct arena *arena, struct message *out)
{
    json_t *content = member(out->source, "content");
    size_t spare =
        role == ROLE_ASSISTANT ? json_array_size(member(out->source, "tool_calls")) + 2 : 0;

    if (!content && role != ROLE_ASSISTANT)
        return fault_in(FAIL(E_INVALID, "the message has no content"), "content");
    out->role = role;
    out->origin = find_origin(out->source);
    out->name = member_str(out->source, "name");
    TRY(fault_in(blocks_read(content, spare, arena, &out->parts, &out->part_count), "content"));
    for (size_t i = 0; i < out->part_count; i++) {
        TRY(fault_in(check_part(role, out->parts[i].kind), "content[%zu]", i));
        if (out->parts[i].kind == PART_RESULT)
            out->role = ROLE_TOOL;
    }
    return role == ROLE_ASSISTANT ? read_assistant_fields(arena, out) : OK;
}

/* The first of the members in which built-in tools keep what they were asked, or what they gave. */
static json_t *find_payload(const json_t *item)
{
    static const char *const keys[] = { "output",  "action",    "actions", "operation",
                                        "results", "arguments", "tools",   "status" };

    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (member(item, keys[i]))
            return member(item, keys[i]);
    }
    return NULL;
}

static FALLIBLE read_call_item(str family, struct arena *arena, struct message *out)
{
    const json_t *item = out->source, *payload = find_payload(item);

    TRY(add_only_part(ROLE_ASSISTANT, PART_CALL, arena, out));
    TRY(shape_need_str(item, "call_id", &out->parts->call_id));
    if (has_type(item, "function_call custom_tool_call"))
        return read_function(item, has_type(item, "custom_tool_call"), arena, out->parts);
    out->parts->name = out->parts->family = family;
    out->parts->text = STR("{}");
    return payload ? shape_dump(payload, arena, &out->parts->text) : OK;
}

static FALLIBLE read_output_item(str family, struct arena *arena, struct message *out)
{
    const json_t *item = out->source;
    bool function = has_type(item, "function_call_output");
    json_t *output = function ? member(item, "output") : find_payload(item);
    bool by_id = has_type(item, "local_shell_call_output") && !member(item, "call_id");

    TRY(add_only_part(ROLE_TOOL, PART_RESULT, arena, out));
    TRY(shape_need_str(item, by_id ? "id" : "call_id", &out->parts->call_id));
    out->parts->name = member_str(item, "name");
    out->parts->family = function ? STR("") : family;
    if (has_type(output, "computer_screenshot"))
        NEED(output = json_pack("[O]", output));
    return fault_in(blocks_read_result(output, arena, out->parts), "output");
}

static FALLIBLE read_reasoning(struct arena *arena, struct message *out)
{
    struct buffer text = { .arena = arena };
    const json_t *lists[] = { member(out->source, "summary"), member(out->source, "content") };

    TRY(add_only_part(ROLE_ASSISTANT, PART_THINKING, arena, out));
    for (size_t list = 0; list < COUNT_OF(lists); list++) {
        for (size_t i = 0; i < json_array_size(lists[list]); i++)
            buffer_add(&text, member_str(json_array_get(lists[list], i), "text"));
    }
    out->parts->sealed = member_str(out->source, "encrypted_content");
    return buffer_finish(&text, &out->parts->text);
}

static bool take_suffix(str *text, str suffix)
{
    bool found = shape_ends_with(*text, suffix);

    text->len -= found ? suffix.len : 0;
    return found;
}

/* An item of the Responses API that is not a message. */
static FALLIBLE read_item(struct arena *arena, struct message *out)
{
    const json_t *item = out->source;
    str family = member_str(item, "type");
    bool output = take_suffix(&family, STR("_output")), call = take_suffix(&family, STR("_call"));

    /* The provider runs some tools itself, and those wait for no result. */
    bool awaited = has_type(item, "function_call function_call_output local_shell_call_output") ||
                   (member(item, "call_id") && !has_type(item, "program_output") &&
                    !shape_among(member_str(item, "execution"), "server"));

    out->origin = FORMAT_RESPONSES;
    if (has_type(item, "reasoning"))
        return read_reasoning(arena, out);
    if (awaited && (output || call))
        return output ? read_output_item(family, arena, out) : read_call_item(family, arena, out);
    if (has_type(item, "mcp_approval_response"))
        return add_only_part(ROLE_TOOL, PART_OTHER, arena, out);
    return add_only_part(ROLE_ASSISTANT, PART_OTHER, arena, out);
}

/* Content blocks, whole responses and frameworks' own messages have a type and no role, too. */
static bool is_item(const json_t *source)
{
    return member_str(source, "type").len && !member(source, "role") &&
           !has_type(source, "message text input_text output_text image image_url input_image file "
                             "input_file document tool_use tool_result thinking redacted_thinking "
                             "function human ai system tool user assistant error");
}

static str member_span(str object, str name)
{
    struct json_walk walk = json_walk(object, '{');
    str key, span;

    while (json_walk_next(&walk, &key, &span)) {
        if (str_equal(key, name))
            return span;
    }
    return (str){ 0 };
}

/* Parsing has made strings of integers past 64 bits, so each input is taken as it was written. */
static void restore_inputs(str json, struct message *message)
{
    struct json_walk blocks = json_walk(member_span(json, STR("content")), '[');
    str block;

    for (struct part *part = message->parts; json_walk_next(&blocks, NULL, &block); part++) {
        str input = member_span(block, STR("input"));

        if (part->kind == PART_CALL && str_starts_with(input, STR("{")))
            part->text = input;
    }
}

err message_read(str json, struct arena *arena, struct message *out)
{
    JSON_IN(arena);
    bool widened = false;

    *out = (struct message){ 0 };
    TRY(json_check_size(json));
    TRY(json_parse_wide(json, arena, &out->source, &widened));
    if (!json_is_object(out->source))
        return FAIL(E_INVALID, "a message must be a JSON object");

    str role = member_str(out->source, "role");
    if (has_type(out->source, "additional_tools")) /* the one item that has a role */
        return read_item(arena, out);
    if (shape_among(role, "user"))
        return read_spoken(ROLE_USER, arena, out);
    if (shape_among(role, "assistant")) {
        TRY(read_spoken(ROLE_ASSISTANT, arena, out));
        if (widened)
            restore_inputs(json, out);
        return OK;
    }
    if (shape_among(role, "system developer"))
        return read_spoken(ROLE_SYSTEM, arena, out);
    if (shape_among(role, "tool function"))
        return read_tool_message(shape_among(role, "function"), arena, out);
    if (is_item(out->source))
        return read_item(arena, out);
    return fault_in(FAIL(E_INVALID, "the role must be system, developer, user, assistant or tool"),
                    "role");
}

static void add_line(struct buffer *text, str line)
{
    if (text->len && line.len)
        buffer_add_char(text, '\n');
    buffer_add(text, line);
}

err message_text(const struct message *message, struct arena *arena, str *out)
{
    struct buffer text = { .arena = arena };

    if (message->part_count == 1 &&
        (message->parts->kind == PART_TEXT || message->parts->kind == PART_RESULT)) {
        *out = message->parts->text;
        return OK;
    }
    for (size_t i = 0; i < message->part_count; i++) {
        const struct part *part = &message->parts[i];

        if (part->kind == PART_CALL) {
            add_line(&text, part->name);
            buffer_add_char(&text, ' ');
            buffer_add(&text, part->text);
        } else if (part->kind != PART_THINKING) {
            add_line(&text, part->media.filename);
            add_line(&text, part->text);
        }
    }
    return buffer_finish(&text, out);
}
