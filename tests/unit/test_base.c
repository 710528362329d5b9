#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <time.h>

#include <cmocka.h>

#include "lib/base/codec.h"
#include "lib/base/fault.h"
#include "lib/base/hash.h"
#include "lib/base/heap.h"
#include "lib/base/instant.h"
#include "lib/base/json.h"
#include "lib/base/table.h"

#define assert_ok(call) assert_int_equal((call).kind, E_NONE)
#define TEST(name) static void name(void **state __attribute__((unused)))

static uint64_t next_random(void)
{
    static uint64_t counter;

    return hash_uint(1, ++counter);
}

static str finished(struct buffer *buffer)
{
    str text = { 0 };

    assert_ok(buffer_finish(buffer, &text));
    return text;
}

TEST(arena_gives_zeroed_room_after_a_reset_too)
{
    SCRATCH(arena);

    for (int i = 0; i < 600; i++) {
        size_t size = i % 97 ? next_random() % 3000 : 600000;
        char *block = arena_alloc(&arena, size, 1);

        assert_int_equal((uintptr_t)block % 16, 0);
        assert_true(!size || (!block[0] && memcmp(block, block + 1, size - 1) == 0));
        memset(block, 0xff, size);
        if (i % 50 == 49)
            arena_reset(&arena);
    }
}

TEST(arena_refuses_past_its_limit_and_on_overflow)
{
    SCRATCH(arena);

    assert_null(arena_alloc(&arena, SIZE_MAX / 2, 4));
    assert_false(arena.over_limit);
    arena.limit_bytes = 10000;
    assert_non_null(arena_alloc(&arena, 100, 1));
    assert_null(arena_alloc(&arena, 10000, 1));
    assert_true(arena.over_limit);
    arena_reset(&arena);
    assert_false(arena.over_limit);
}

TEST(buffer_keeps_its_bytes_as_it_grows_and_a_failure_sticks)
{
    SCRATCH(arena);
    struct buffer a = { .arena = &arena }, b = { .arena = &arena };
    str text;

    for (int64_t i = -5000; i < 5000; i++) {
        buffer_add_int(&a, i * 1000000007);
        buffer_printf(&b, "%jd", (intmax_t)i * 1000000007);
    }
    assert_true(str_equal(finished(&a), finished(&b)));
    arena.limit_bytes = arena.held_bytes;
    assert_null(buffer_room(&a, 1 << 24));
    arena.limit_bytes = 0;
    buffer_add_char(&a, 'x');
    assert_int_equal(buffer_finish(&a, &text).kind, E_MEMORY);
}

TEST(whole_numbers_are_digits_alone_and_must_fit)
{
    const char *const refused[] = { "", "-1", "+1", " 1", "1.0", "0x1", "18446744073709551616" };
    uint64_t number;

    assert_true(str_to_uint(STR("18446744073709551615"), &number) && number == UINT64_MAX);
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        assert_false(str_to_uint(str_from(refused[i]), &number));
}

TEST(codec_reads_back_what_it_wrote_and_notices_any_cut)
{
    SCRATCH(arena);
    struct buffer out = { .arena = &arena };

    codec_put_uint(&out, UINT64_MAX);
    codec_put_int(&out, INT64_MIN);
    codec_put_str(&out, STR("a\0b"));
    codec_put_hash(&out, 0x0102030405060708);
    for (size_t len = 0; len <= out.len + 1; len++) {
        struct reader in = { .rest = { finished(&out).ptr, len } };
        bool same = codec_get_uint(&in) == UINT64_MAX && codec_get_int(&in) == INT64_MIN &&
                    str_equal(codec_get_str(&in), STR("a\0b")) &&
                    codec_get_hash(&in) == 0x0102030405060708;

        assert_int_equal(same, len >= out.len);
        assert_int_equal(codec_finish(&in).kind, len == out.len ? E_NONE : E_CORRUPT);
    }
    assert_int_equal(codec_get_count(&(struct reader){ .rest = STR("\xff\xff\x7f.") }), 0);
}

TEST(table_finds_all_that_it_holds_through_collisions_and_removals)
{
    struct table table = { 0 };
    bool held[300] = { 0 };

    for (int step = 0; step < 20000; step++) {
        size_t i = next_random() % COUNT_OF(held), cursor = 0;
        uint64_t hash = hash_uint(0, i / 4);
        bool found = false;

        for (void *value; (value = table_find(&table, hash, &cursor));)
            found |= value == &held[i];
        assert_int_equal(found, held[i]);
        if (held[i])
            table_remove(&table, hash, &held[i]);
        else
            assert_ok(table_add(&table, hash, &held[i]));
        held[i] = !held[i];
    }
    table_clear(&table);
}

TEST(heap_array_keeps_its_items_and_zeroes_new_room)
{
    size_t *items = NULL, capacity = 0;

    for (size_t i = 0; i < 1000; i++) {
        assert_ok(heap_reserve(&items, &capacity, i + 1, sizeof *items));
        assert_int_equal(items[i], 0);
        items[i] = i + 1;
        assert_int_equal(items[i / 2], i / 2 + 1);
    }
    heap_free(items);
}

TEST(fault_builds_a_path_on_the_way_out)
{
    err failure = fault_in(FAIL(E_INVALID, "bad"), "content");

    assert_ok(fault_in(OK, "ignored"));
    assert_int_equal(fault_in(fault_in(failure, "[%d]", 2), "append").kind, E_INVALID);
    assert_string_equal(fault_current()->field, "append[2].content");
    fault_clear();
    assert_string_equal(fault_current()->field, "");
}

TEST(every_spelling_of_a_time_is_the_same_instant)
{
    const char *const spellings[] = {
        "2024-05-15T15:00:00Z",           "2024-05-15t15:00:00z",      "2024-05-15 15:00:00Z",
        "2024-05-15T15:00:00.000000000Z", "2024-05-15T20:30:00+05:30", "2024-05-15T15:00:00-00:00",
        "2024-05-16T01:00:00+10:00",
    };
    instant when;

    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        assert_ok(instant_parse(str_from(spellings[i]), &when));
        assert_int_equal(when, 1715785200 * SECOND);
    }
}

TEST(impossible_or_ambiguous_times_are_refused)
{
    const char *const refused[] = {
        "",           "2023-02-29T00:00:00Z",  "2024-04-31",
        "2024-13-01", "2024-05-15T25:00:00Z",  "2024-05-15T15:00:00",
        "01/02/2024", "2024-05-15T15:00:00Zx", "2024-05-15T15:00:00.Z"
    };
    instant when;

    for (size_t i = 0; i < COUNT_OF(refused); i++)
        if (instant_parse(str_from(refused[i]), &when).kind != E_INVALID)
            fail_msg("took %s", refused[i]);
}

TEST(times_are_written_as_libc_writes_them_and_read_back)
{
    SCRATCH(arena);

    for (int i = 0; i < 5000; i++) {
        time_t seconds = (time_t)(next_random() % 20000000000) - 5000000000;
        instant when = seconds * SECOND + (instant)(next_random() % 2 * (next_random() % SECOND));
        struct buffer out = { .arena = &arena };
        char expected[32];
        instant read;

        assert_true(strftime(expected, sizeof expected, "%FT%T", gmtime(&seconds)));
        instant_write(&out, when);
        assert_true(str_starts_with(finished(&out), str_from(expected)));
        assert_ok(instant_parse(finished(&out), &read));
        assert_int_equal(read, when);
    }
    assert_int_equal(instant_day(-1), -1);
    assert_int_equal(instant_after(5, NEVER), NEVER);
}

TEST(durations_need_a_clear_unit_and_are_read_back)
{
    const char *const refused[] = { "", "5", "5m", "-1d", "1d2h", "1,5h", "99999999999999999999d" };
    const duration spans[] = { 0, 1, 90 * MINUTE, 36 * HOUR, 400 * DAY, NEVER };
    SCRATCH(arena);
    duration span;

    assert_ok(duration_parse(STR("1.5 h"), &span));
    assert_int_equal(span, 90 * MINUTE);
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        assert_int_equal(duration_parse(str_from(refused[i]), &span).kind, E_INVALID);
    for (size_t i = 0; i < COUNT_OF(spans); i++) {
        struct buffer out = { .arena = &arena };

        duration_write(&out, spans[i]);
        assert_ok(duration_parse(finished(&out), &span));
        assert_int_equal(span, spans[i]);
    }
}

TEST(escaped_text_parses_back_to_itself)
{
    SCRATCH(arena);

    for (int i = 0; i < 2000; i++) {
        struct buffer text = { .arena = &arena }, json = { .arena = &arena };
        json_t *value;

        for (uint64_t n = next_random() % 70; n; n--)
            if (next_random() % 4)
                buffer_add(&text, n % 2 ? STR("é") : STR("abc"));
            else
                buffer_add_char(&text, (char)(next_random() % 128));
        json_write_str(&json, finished(&text));
        assert_ok(json_parse(finished(&json), &arena, &value));
        assert_true(str_equal(json_str(value), finished(&text)));
    }
}

static bool walks_and_parses(str text, struct arena *arena)
{
    struct json_walk walk = json_walk(text, '[');
    json_t *value;

    for (str span; json_walk_next(&walk, NULL, &span);)
        if (json_parse(span, arena, &value).kind)
            return false;
    return !walk.failure.kind;
}

TEST(walking_then_parsing_takes_just_what_jansson_takes)
{
    const str pieces = STR("[]{}\",:\\ 1a");

    for (int i = 0; i < 20000; i++) {
        char text[] = "[1, \"a\\\\\", {\"b\\\"]\": [true, {}]} ,[ ],null]";
        SCRATCH(arena);
        json_t *value;

        for (int changes = i % 3; changes; changes--)
            text[next_random() % strlen(text)] = pieces.ptr[next_random() % pieces.len];
        assert_int_equal(walks_and_parses(str_from(text), &arena),
                         !json_parse(str_from(text), &arena, &value).kind && json_is_array(value));
    }
    fault_clear();
}

TEST(parsing_in_a_full_arena_fails_for_memory)
{
    SCRATCH(text_arena);
    SCRATCH(arena);
    struct buffer text = { .arena = &text_arena };
    json_t *value;

    buffer_printf(&text, "[\"%9000d\"]", 1);
    for (arena.limit_bytes = 1;; arena.limit_bytes += 500, arena_release(&arena)) {
        err failure = json_parse(finished(&text), &arena, &value);

        if (!failure.kind)
            break;
        assert_int_equal(failure.kind, E_MEMORY);
    }
    assert_int_equal(json_string_length(json_array_get(value, 0)), 9000);
}

TEST(scores_have_at_most_four_decimals)
{
    const double scores[] = { 0, 0.7, -0.00001, 0.99999, -12.34567, 0.05 };
    SCRATCH(arena);
    struct buffer out = { .arena = &arena };

    for (size_t i = 0; i < COUNT_OF(scores); i++) {
        json_write_score(&out, scores[i]);
        buffer_add_char(&out, ' ');
    }
    assert_string_equal(finished(&out).ptr, "0.0 0.7 0.0 1.0 -12.3457 0.05 ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arena_gives_zeroed_room_after_a_reset_too),
        cmocka_unit_test(arena_refuses_past_its_limit_and_on_overflow),
        cmocka_unit_test(buffer_keeps_its_bytes_as_it_grows_and_a_failure_sticks),
        cmocka_unit_test(whole_numbers_are_digits_alone_and_must_fit),
        cmocka_unit_test(codec_reads_back_what_it_wrote_and_notices_any_cut),
        cmocka_unit_test(table_finds_all_that_it_holds_through_collisions_and_removals),
        cmocka_unit_test(heap_array_keeps_its_items_and_zeroes_new_room),
        cmocka_unit_test(fault_builds_a_path_on_the_way_out),
        cmocka_unit_test(every_spelling_of_a_time_is_the_same_instant),
        cmocka_unit_test(impossible_or_ambiguous_times_are_refused),
        cmocka_unit_test(times_are_written_as_libc_writes_them_and_read_back),
        cmocka_unit_test(durations_need_a_clear_unit_and_are_read_back),
        cmocka_unit_test(escaped_text_parses_back_to_itself),
        cmocka_unit_test(walking_then_parsing_takes_just_what_jansson_takes),
        cmocka_unit_test(parsing_in_a_full_arena_fails_for_memory),
        cmocka_unit_test(scores_have_at_most_four_decimals),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
