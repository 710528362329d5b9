/* Opens a prompt: its head, its question, and a window that suits the thread as it is now. */
#include "lib/assemble/layout.h"

size_t prompt_find(const struct prompt *prompt, uint64_t position)
{
    size_t low = 0, high = prompt->input.message_count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (prompt->input.messages[middle]->position < position)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void prompt_account(const struct prompt *prompt, size_t added_bytes, size_t freed_bytes)
{
    size_t *bytes = prompt->input.cached_bytes;

    if (bytes)
        *bytes = *bytes + added_bytes - MIN(freed_bytes, *bytes + added_bytes);
}

static uint64_t dialect_key(const struct dialect *dialect)
{
    uint64_t seed = dialect->format * ENCODING_COUNT + tokenizer_encoding(dialect->tokenizer);

    return hash_str(seed, (str){ (const char *)&dialect->numbers, sizeof dialect->numbers });
}

static size_t find_question(const struct prompt *prompt)
{
    const struct prompt_input *input = &prompt->input;
    const struct window *window = &input->window;

    for (size_t i = input->message_count; i > prompt->first_message;) {
        const struct prompt_message *message = input->messages[--i];

        if (message->role == ROLE_USER)
            return i;
        if (message->position > window->history_from && message->position < window->steps_from)
            i = prompt_find(prompt, window->history_from + 1);
    }
    return input->message_count;
}

/* Erasure may have taken the end of the thread, and left its question or its latest step behind
 * the window. They come back. */
static void reopen_turn(struct prompt *prompt)
{
    const struct prompt_input *input = &prompt->input;
    struct window *window = &prompt->opened;
    uint64_t question = prompt_question(prompt);
    uint64_t end =
        input->message_count ? input->messages[input->message_count - 1]->position + 1 : 0;

    if (question && question < window->history_from) {
        window->steps_from = MAX(window->steps_from, window->history_from);
        window->history_from = question;
    }
    if (window->steps_from >= end)
        window->steps_from = 0;
    window->history_from = MIN(window->history_from, end);
    window->cuts.shrunk_below = MIN(window->cuts.shrunk_below, end);
    window->cuts.step_through = MIN(window->cuts.step_through, end - 1);
    window->signing.thinking_from = MIN(window->signing.thinking_from, end);
    window->head_through =
        prompt->first_message ? input->messages[prompt->first_message - 1]->position : 0;
}

/* Passes over system messages, and over replies that hold nothing but thinking and asides. */
static FALLIBLE find_answerable(struct prompt *prompt)
{
    struct prompt_message *const *messages = prompt->input.messages;
    bool answered = false;

    for (size_t end = prompt->input.message_count, first; end && !answered; end = first) {
        enum role role = messages[end - 1]->role;

        first = end - 1;
        prompt->answerable = role == ROLE_USER || role == ROLE_TOOL;
        if (role == ROLE_ASSISTANT)
            TRY(transcript_reply_start(prompt, end - 1, &first));
        for (size_t i = first; role == ROLE_ASSISTANT && i < end; i++) {
            const struct fragments *fragments;

            TRY(fragments_get(prompt, messages[i], &fragments));
            for (size_t p = 0; p < fragments->rendering.count; p++) {
                prompt->answerable |= fragments->rendering.pieces[p].kind == PIECE_CALL;
                answered |= fragments->rendering.pieces[p].kind == PIECE_CONTENT &&
                            !fragments->rendering.aside;
            }
        }
        if (prompt->answerable)
            break;
    }
    return OK;
}

err prompt_open(const struct prompt_input *input, struct arena *arena, struct prompt **out)
{
    struct prompt *prompt;

    NEED(*out = prompt = arena_alloc(arena, 1, sizeof *prompt));
    prompt->input = *input;
    prompt->arena = arena;
    prompt->dialect = dialect_key(input->dialect);
    prompt->opened = input->window;
    if (prompt->opened.sent.dialect != prompt->dialect)
        prompt->opened.calibration =
            (struct calibration){ .base_percent =
                                      MAX(input->dialect->numbers.estimate_percent, 1) };
    prompt->percent = window_estimate_percent(&prompt->opened);
    TRY(head_load(prompt));
    prompt->question = find_question(prompt);
    reopen_turn(prompt);
    prompt->window = prompt->opened;
    return find_answerable(prompt);
}

uint32_t prompt_head_tokens(const struct prompt *prompt)
{
    const struct opening *opening = &prompt->head->opening;

    return prompt_cost(prompt, opening->system) + prompt_cost(prompt, opening->tools);
}

uint32_t prompt_room(const struct prompt *prompt)
{
    return left_over(prompt->input.budget_tokens,
                     prompt_head_tokens(prompt) + prompt->input.dialect->numbers.reply_tokens);
}

uint64_t prompt_question(const struct prompt *prompt)
{
    const struct prompt_input *input = &prompt->input;

    return prompt->question < input->message_count ? input->messages[prompt->question]->position
                                                   : 0;
}

bool prompt_answerable(const struct prompt *prompt)
{
    return prompt->answerable;
}

uint32_t prompt_block_cost(const struct prompt *prompt, uint32_t text_tokens)
{
    return text_tokens ? prompt_cost(prompt, piece_block_size(prompt->input.dialect, text_tokens))
                       : 0;
}

uint32_t prompt_block_room(const struct prompt *prompt, uint32_t cost_tokens)
{
    return left_over((uint32_t)((uint64_t)cost_tokens * 100 / prompt->percent),
                     piece_block_size(prompt->input.dialect, 0).text);
}

const struct window *prompt_window(const struct prompt *prompt)
{
    return &prompt->window;
}
