/* Decides what of a message a format can carry, and cuts it to a limit. */
#include "lib/message/media.h"
#include "lib/message/render.h"

struct adapter {
    const struct dialect *dialect;
    const struct message *message;
    str id;
    struct limit limit;
    struct arena *arena;
    struct rendering *report;
};

static bool is_native(const struct adapter *a)
{
    return a->message->origin == a->dialect->format;
}

static bool carries_file_id(const struct adapter *a, const struct part *part)
{
    enum format format = a->dialect->format;

    if (format == FORMAT_ANTHROPIC || has_type(part->source, "image document"))
        return format == FORMAT_ANTHROPIC && has_type(part->source, "image document");
    return part->kind == PART_FILE || format == FORMAT_RESPONSES;
}

static bool carries_media(const struct adapter *a, const struct part *part)
{
    const struct media *media = &part->media;
    enum format format = a->dialect->format;
    bool image = part->kind == PART_IMAGE;

    if (format == FORMAT_TEXT || a->message->role == ROLE_ASSISTANT)
        return false;
    if (media->data.len && image)
        return shape_among(media->type, "image/png image/jpeg image/gif image/webp");
    if (media->data.len)
        return shape_among(media->type, "application/pdf") ||
               (media->type.len && is_native(a) && format != FORMAT_ANTHROPIC);
    if (media->url.len)
        return (image || format != FORMAT_OPENAI) &&
               (str_starts_with(media->url, STR("https://")) ||
                str_starts_with(media->url, STR("http://")));
    return carries_file_id(a, part);
}

static bool carries_thinking(const struct adapter *a, const struct part *part)
{
    if (!is_native(a))
        return false;
    if (a->dialect->format == FORMAT_ANTHROPIC)
        return part->sealed.len;
    return a->dialect->format == FORMAT_RESPONSES && has_type(part->source, "reasoning");
}

/* Chat Completions takes nothing but text from an assistant or a tool. A compaction trigger is
 * refused once anything follows it. */
static bool carries_other(const struct adapter *a, const struct part *part)
{
    if (has_type(part->source, "compaction_trigger"))
        return false;
    return is_native(a) && (a->dialect->format != FORMAT_OPENAI || a->message->role == ROLE_USER);
}

/* A reply that was paused or cut short can end in a call to one of Anthropic's own tools, which is
 * refused without its result. Beside a call of the agent's, the result comes in the next reply. */
static bool is_abandoned(const struct adapter *a, const struct part *part)
{
    const struct message *message = a->message;

    if (!has_type(part->source, "server_tool_use mcp_tool_use"))
        return false;
    for (size_t i = 0; i < message->part_count; i++) {
        if (message->parts[i].kind == PART_CALL ||
            str_equal(member_str(message->parts[i].source, "tool_use_id"),
                      member_str(part->source, "id")))
            return false;
    }
    return true;
}

/* Whether a part stays. If not, the report says why. */
static bool stays(struct adapter *a, bool carried, enum squeeze goes_at, enum loss loss)
{
    if (!carried)
        a->report->losses |= 1U << loss;
    else if (a->limit.squeeze >= goes_at)
        a->report->squeezed |= 1U << loss;
    return carried && a->limit.squeeze < goes_at;
}

static struct part text_part(str text)
{
    return (struct part){ .kind = PART_TEXT, .text = text };
}

static FALLIBLE cut_part(struct adapter *a, struct part *part)
{
    struct buffer marker = { .arena = a->arena };
    struct cut cut = { TRUNCATE_MIDDLE, a->limit.tokens, { 0 } };
    struct counted kept;

    if (part->text.len <= a->limit.tokens)
        return OK;
    buffer_add(&marker, STR("\n[truncated; the whole is in message "));
    buffer_add(&marker, a->id);
    buffer_add(&marker, STR("]\n"));
    TRY(buffer_finish(&marker, &cut.marker));
    if (part->kind == PART_RESULT)
        TRY(a->dialect->cut_result(a->dialect->tokenizer, part->text, cut, a->arena, &kept));
    else
        TRY(cut_text(a->dialect->tokenizer, part->text, cut, a->arena, &kept));
    part->cut = kept.text.ptr != part->text.ptr;
    part->text = kept.text.ptr ? kept.text : str_trim(cut.marker);
    return OK;
}

static FALLIBLE cut_call(struct adapter *a, struct part *call)
{
    struct buffer arguments = { .arena = a->arena };

    TRY(cut_part(a, call));
    if (!call->cut)
        return OK;
    buffer_add(&arguments, STR("{\"truncated\":"));
    json_write_str(&arguments, call->text);
    buffer_add_char(&arguments, '}');
    call->source = NULL;
    call->family = (str){ 0 };
    return buffer_finish(&arguments, &call->text);
}

/* A file of plain text, which only Anthropic has a block for. */
static bool is_text_file(const struct part *part)
{
    return part->kind == PART_FILE && part->text.ptr;
}

static FALLIBLE adapt_text_file(struct adapter *a, struct part *part)
{
    struct message alone = { .parts = part, .part_count = 1 };
    str text;

    if (a->dialect->format == FORMAT_ANTHROPIC && is_native(a) && a->limit.squeeze < SQUEEZE_ALL)
        return OK;
    TRY(message_text(&alone, a->arena, &text));
    *part = text_part(text);
    return OK;
}

static FALLIBLE adapt_media(struct adapter *a, struct part *part)
{
    bool image = part->kind == PART_IMAGE, carried = carries_media(a, part);

    if (carried && image)
        TRY(media_image_fits(&a->dialect->numbers, &part->media, a->arena, &carried));
    if (!stays(a, carried, SQUEEZE_MEDIA, image ? LOSS_IMAGE : LOSS_FILE))
        *part = text_part(image ? STR("[an image is not shown]") : STR("[a file is not shown]"));
    return OK;
}

static FALLIBLE adapt_parts(struct adapter *a, bool nested, struct part **parts, size_t *count);

static FALLIBLE retell(struct adapter *a, struct part *result)
{
    struct message contents = { .parts = result->contents, .part_count = result->content_count };

    return message_text(&contents, a->arena, &result->text);
}

static FALLIBLE adapt_result(struct adapter *a, struct part *result)
{
    unsigned lost_before = a->report->losses | a->report->squeezed;
    size_t count = 0;

    TRY(adapt_parts(a, true, &result->contents, &result->content_count));
    TRY(retell(a, result));
    TRY(cut_part(a, result));
    if (result->is_error && a->dialect->format != FORMAT_ANTHROPIC &&
        a->dialect->format != FORMAT_TEXT)
        a->report->losses |= 1U << LOSS_FIELD;

    /* A built-in tool's result has a shape of its own, which cannot say that something is gone. */
    if ((result->cut || lost_before != (a->report->losses | a->report->squeezed)) &&
        !shape_among(result->family, "custom_tool") && result->family.len) {
        result->family = (str){ 0 };
        result->source = NULL;
    }
    for (size_t i = 0, placed = 0; result->cut && i < result->content_count; i++) {
        struct part part = result->contents[i];

        if (part.kind != PART_TEXT && !is_text_file(&part))
            result->contents[count++] = part;
        else if (!placed++)
            result->contents[count++] = text_part(result->text);
    }
    result->content_count = result->cut ? count : result->content_count;
    return OK;
}

/* Sets `*keep` to false where nothing is left of the part. */
static FALLIBLE adapt_part(struct adapter *a, bool nested, struct part *part, bool *keep)
{
    bool all = a->limit.squeeze == SQUEEZE_ALL && !nested;

    *keep = true;
    if (is_text_file(part))
        TRY(adapt_text_file(a, part));
    else if (part->kind == PART_IMAGE || part->kind == PART_FILE)
        TRY(adapt_media(a, part));
    switch (part->kind) {
    case PART_TEXT:
        if (a->dialect->format == FORMAT_ANTHROPIC)
            *keep = !text_is_blank(part->text);
        else
            *keep = part->text.len || a->message->role == ROLE_USER;
        return all ? cut_part(a, part) : OK;
    case PART_CALL:
        return all ? cut_call(a, part) : OK;
    case PART_RESULT:
        return adapt_result(a, part);
    case PART_THINKING:
        /* Anthropic's blocks must not go from the middle, so an empty piece marks the hole. */
        if (!stays(a, carries_thinking(a, part), SQUEEZE_ALL, LOSS_THINKING)) {
            part->source = NULL;
            *keep = is_native(a) && a->dialect->format == FORMAT_ANTHROPIC;
        }
        return OK;
    case PART_OTHER:
        *keep = stays(a, carries_other(a, part) && !is_abandoned(a, part),
                      nested ? SQUEEZE_MEDIA : SQUEEZE_ALL, LOSS_BLOCK);
        return OK;
    default:
        return OK;
    }
}

static FALLIBLE adapt_parts(struct adapter *a, bool nested, struct part **parts, size_t *count)
{
    struct part *adapted;
    size_t kept = 0;

    NEED(adapted = arena_alloc(a->arena, MAX(*count, 1), sizeof *adapted));
    for (size_t i = 0; i < *count; i++) {
        bool keep;

        adapted[kept] = (*parts)[i];
        TRY(adapt_part(a, nested, &adapted[kept], &keep));
        kept += keep;
    }
    *parts = adapted;
    *count = kept;
    return OK;
}

err adapt_message(const struct dialect *dialect, const struct message *message, str id,
                  struct limit limit, struct arena *arena, struct message *out,
                  struct rendering *report)
{
    struct adapter adapter = { dialect, message, id, limit, arena, report };

    *out = *message;
    TRY(adapt_parts(&adapter, false, &out->parts, &out->part_count));
    if (!out->part_count && message->role == ROLE_USER)
        out->parts[out->part_count++] =
            text_part(report->losses ? STR("[the content is not shown]") : STR("[empty]"));
    if (message->name.len && dialect->format != FORMAT_OPENAI && dialect->format != FORMAT_TEXT)
        report->losses |= 1U << LOSS_FIELD;
    return OK;
}
