#include "lib/message/dialect.h"

static const char *const names[FORMAT_COUNT] = { "openai", "anthropic", "responses", "text" };

err format_parse(str name, enum format *out)
{
    for (*out = 0; *out < FORMAT_COUNT; (*out)++) {
        if (str_equal(name, str_from(names[*out])))
            return OK;
    }
    *out = FORMAT_OPENAI;
    return FAIL(E_INVALID, "the format must be openai, anthropic, responses or text");
}

const char *format_name(enum format format)
{
    return names[format];
}

/* gpt-4o's, the last family whose overheads were published. */
static const struct provider_numbers openai_numbers = {
    .estimate_percent = 100,
    .message_tokens = 3,
    .name_tokens = 1,
    .reply_tokens = 3,
    .call_tokens = 8,
    .function_tokens = 7,
    .property_list_tokens = 3,
    .property_tokens = 3,
    .enum_value_tokens = 3,
    .tools_tokens = 12,
    .image_base_tokens = 85,
    .image_tile_tokens = 170,
    .image_tile_pixels = 512,
    .image_max_tokens = 1445,
    .file_page_tokens = 1500,
    .sealed_bytes_per_token = 6,
    .cache_min_tokens = 1024,
};

/* The largest of any current model, so that an unknown one is counted safely. */
static const struct provider_numbers anthropic_numbers = {
    .estimate_percent = 160,
    .message_tokens = 3,
    .reply_tokens = 3,
    .call_tokens = 12,
    .function_tokens = 7,
    .tools_tokens = 804,
    .image_tile_tokens = 1,
    .image_tile_pixels = 28,
    .image_max_tokens = 4784,
    .image_limit_pixels = 8000,
    .image_limit_bytes = 5 << 20,
    .file_page_tokens = 3000,
    .sealed_bytes_per_token = 6,
    .cache_min_tokens = 4096,
    .cache_breakpoints = 4,
    .cache_lookback_blocks = 20,
};

struct provider_numbers provider_defaults(enum format format)
{
    if (format == FORMAT_TEXT)
        return (struct provider_numbers){ .estimate_percent = 100 };
    return format == FORMAT_ANTHROPIC ? anthropic_numbers : openai_numbers;
}
