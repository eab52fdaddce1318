#include "base/calendar.h"
#include "base/memory.h"
#include "format/avro/container.h"
#include "format/avro/datum.h"
#include "support/scratch_table.h"
#include "table/instant_file.h"
#include "table/instant_time.h"

static void names_of_instant_files(void **state) {
    struct arena *arena = &((struct scratch_table *)*state)->arena;
    static const struct {
        const char *name, *want; /* time, completion, action and state; NULL if it is no instant */
    } cases[] = {
        {"12.commit.requested", "12 - commit 0"},
        {"12.inflight", "12 - commit 1"},
        {"12_34.commit", "12 34 commit 2"},
        {"12.commit", "12 12 commit 2"},
        {"12.replacecommit.inflight", "12 - replacecommit 1"},
        {"12.", NULL},
        {"12_.commit", NULL},
        {".12.commit.crc", NULL},
        {"12_34.commit.tmp", NULL},
        {"12_34.commit.6f1c", NULL},
        {"12_34.commit~", NULL},
        {"hoodie.properties", NULL},
        {"123456789012345678901234567890123.commit", NULL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct instant got;
        if (instant_parse_name(arena_strdup(arena, cases[i].name), &got) != !!cases[i].want)
            fail_msg("%s", cases[i].name);
        if (!cases[i].want) continue;
        assert_string_equal(arena_printf(arena, "%s %s %s %d", got.time,
                                         got.completion ? got.completion : "-", got.action,
                                         (int)got.state),
                            cases[i].want);
        assert_string_equal(instant_path(arena, "t", &got, got.state) + 2, cases[i].name);
    }
}

static void which_times_count_as_committed(void **state) {
    struct scratch_table *scratch = *state;
    static const struct {
        const char *files, *committed; /* of the times 1 to 7 */
    } cases[] = {
        {"", ""},
        {"3.commit.requested 3.inflight", "12"},
        {"1_1.clean 3.inflight 3_4.commit 5.inflight 6_7.commit", "1236"},
        {"3.clustering.inflight 3_4.replacecommit 5.compaction.requested", "123"},
        {"2_3.commit 2_4.savepoint 5_6.commit", "12345"},
        {"2_3.commit 2_4.savepoint", "12"},
        {"4_5.rollback", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *folder = arena_printf(&scratch->arena, "%zu", i);
        char *rest = arena_strdup(&scratch->arena, cases[i].files), got[8] = "";
        for (const char *name; (name = strtok_r(rest, " ", &rest));)
            assert_int_equal(storage_put(scratch->storage,
                                         storage_join(&scratch->arena, folder, name),
                                         (struct bytes){0}, STORAGE_PUBLISH_FLEETING, NULL),
                             LOCHAN_OK);
        struct timeline timeline;
        assert_int_equal(timeline_load(scratch->storage, folder, &timeline, NULL), LOCHAN_OK);
        for (char time[] = "1"; *time <= '7'; ++*time)
            if (timeline_is_committed(&timeline, time)) got[strlen(got)] = *time;
        assert_string_equal(got, cases[i].committed);
        timeline_release(&timeline);
    }
}

static int64_t fake_ms;
static int64_t fake_now(void) { return fake_ms; }
static void fake_sleep(int64_t milliseconds) { fake_ms += milliseconds; }

/* It is 06:10 UTC on 2 November 2025, ten minutes after New York's clocks went back from 2 to 1. */
static void instant_times_follow_the_zone_and_the_timeline(void **state) {
    struct arena *arena = &((struct scratch_table *)*state)->arena;
    static const struct {
        const char *zone, *latest, *want; /* the time, or part of the refusal */
        int64_t slept_ms;
    } cases[] = {
        {"UTC", "20251102060959999", "20251102061000000", 0},
        {"UTC", "20251102061000000", "20251102061000001", 1},
        {"UTC", "20251102061000000001", "20251102061000001", 1},
        {"UTC", "20251102061001", "20251102061001000", 1000},
        {"UTC", "20251102061004000", "20251102061004001", 4001},
        {"UTC", "20251102140000000", "7 h 50 min 0 s", 0},
        {"UTC", "20251102061006000", "--timeline-zone", 0},
        {"UTC", "99999999999999999", "not a time", 0},
        {"+08:00", "20251102140000000", "20251102141000000", 0},
        {"-08:00", "00000000000001", "20251101221000000", 0},
        {"America/New_York", "20251102010500000", "20251102011000000", 0},
        {"America/New_York", "20251102015000000", "set back", 0},
        {"America/New_York", "20251102060000000", "--timeline-zone", 0},
    };
    const int64_t start_ms =
        (calendar_to_days((struct civil_date){2025, 11, 2}) * 1440 + 6L * 60 + 10) * 60000;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct instant_clock clock;
        assert_int_equal(instant_clock_open(cases[i].zone, arena, &clock, NULL), LOCHAN_OK);
        clock.now_ms = fake_now;
        clock.sleep_ms = fake_sleep;
        fake_ms = start_ms;
        struct instant instant = {"0", cases[i].latest, "commit", INSTANT_COMPLETED};
        struct timeline timeline = {.instants = &instant, .count = 1};
        char time[INSTANT_TEXT_BYTES], next[INSTANT_TEXT_BYTES];
        lochan_error error;
        lochan_status status = instant_clock_next(&clock, &timeline, time, &error);
        const char *got = status == LOCHAN_OK ? time : error.message;
        if (!strstr(got, cases[i].want)) fail_msg("case %zu: %s", i, got);
        assert_int_equal(fake_ms - start_ms, cases[i].slept_ms);
        if (status != LOCHAN_OK) continue;
        assert_int_equal(instant_clock_next(&clock, &timeline, next, NULL), LOCHAN_OK);
        assert_true(strcmp(next, time) > 0);
    }
}

static lochan_status read_commit(struct bytes file, struct commit_metadata *out,
                                 struct arena *arena) {
    json_t *records;
    TRY(avro_container_read(file, &records, NULL));
    lochan_status status = commit_from_record(json_array_get(records, 0), arena, out, NULL);
    json_decref(records);
    return status;
}

static void a_commit_file_survives_damage_at_every_byte(void **state) {
    (void)state;
    static const struct write_stat stats[] = {
        {"p=é", "a-0", "a-0_0-0-0_2.parquet", "1", "a-0_0-0-0_1.parquet", 9, 1, 2, 3, 400, 5, false,
         false},
        {"", "b-0", "b-0_1-0-0_2.parquet", NULL, NULL, 1, 1, 0, 0, 100, 1, false, false},
    };
    static const struct file_group_id replaced = {"q", "c-0"};
    const struct commit_metadata written = {.operation = "UPSERT",
                                            .schema = "{}",
                                            .batch_id = "batch",
                                            .stats = stats,
                                            .stat_count = 2,
                                            .replaced = &replaced,
                                            .replaced_count = 1};
    struct buffer file = {0};
    struct arena arena = {0};
    struct commit_metadata got = {0};
    assert_int_equal(
        instant_file_encode(RECORD_REPLACE_COMMIT, commit_to_record(&written), &file, NULL), 0);
    assert_int_equal(read_commit(buffer_bytes(&file), &got, &arena), LOCHAN_OK);
    assert_true(got.stat_count == 2 && got.replaced_count == 1);
    for (size_t i = 0; i < got.stat_count; i++) {
        assert_string_equal(got.stats[i].file_name, stats[i].file_name);
        assert_int_equal(!got.stats[i].previous_instant, !stats[i].previous_instant);
        assert_memory_equal(&got.stats[i].rows, &stats[i].rows, 6 * sizeof(uint64_t));
    }

    /* Copies of the exact size, so that a sanitizer sees any read beyond them. */
    size_t refused = 0;
    for (size_t i = 0; i < file.size; i++) {
        uint8_t *copy = memcpy(mem_alloc(file.size), file.data, file.size);
        static const uint8_t flips[] = {0x01, 0x80};
        for (size_t flip = 0; flip < COUNT_OF(flips); flip++) {
            copy[i] = file.data[i] ^ flips[flip];
            lochan_status status = read_commit((struct bytes){copy, file.size}, &got, &arena);
            assert_true(status == LOCHAN_OK || status == LOCHAN_CORRUPT);
            refused += status == LOCHAN_CORRUPT;
        }
        struct bytes cut = {memcpy(copy + file.size - i, file.data, i), i};
        assert_true(read_commit(cut, &got, &arena) == LOCHAN_CORRUPT || got.stat_count == 0);
        mem_free(copy);
        arena_release(&arena);
    }
    assert_true(refused > file.size);
    buffer_release(&file);
}

static void small_avro_files_cannot_ask_for_much(void **state) {
    struct arena *arena = &((struct scratch_table *)*state)->arena;
    static const struct {
        const char *schema, *data;
        uint64_t count;
    } cases[] = {
        {"\"null\"", "", UINT64_MAX},
        {"{\"type\":\"array\",\"items\":\"null\"}", "\xfe\xff\xff\xff\xff\xff\x7f", 1},
        {"\"string\"", "\xfe\xff\xff\xff\x7f", 1},
        {"\"bytes\"", "\x01", 1},
        {"[\"null\"]", "\x02", 1},
        {"{\"type\":\"record\",\"name\":\"r\",\"fields\":[{\"name\":\"f\",\"type\":\"r\"}]}",
         "0123456789abcdef", 1},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_t *schema = json_loads(cases[i].schema, JSON_DECODE_ANY, NULL), *values = json_array();
        const struct avro_type *type;
        assert_int_equal(avro_type_compile(schema, arena, &type, NULL), LOCHAN_OK);
        assert_int_equal(avro_decode(type, bytes_of(cases[i].data), cases[i].count,
                                     &(uint64_t){UINT64_MAX}, values, NULL),
                         LOCHAN_CORRUPT);
        json_decref(values);
        json_decref(schema);
    }
}

/* The expected bytes follow from the Avro specification. */
static void avro_values_are_encoded_as_specified(void **state) {
    struct arena *arena = &((struct scratch_table *)*state)->arena;
    static const struct {
        const char *schema, *value, *want; /* in hexadecimal; NULL if the value does not fit */
    } cases[] = {
        {"\"long\"", "-64", "7f"},
        {"\"int\"", "2147483648", NULL},
        {"\"float\"", "1.5", "0000c03f"},
        {"\"double\"", "-2", "00000000000000c0"},
        {"\"bytes\"", "\"/wA=\"", "04ff00"},
        {"{\"type\":\"fixed\",\"name\":\"f\",\"size\":2}", "\"/wA=\"", "ff00"},
        {"{\"type\":\"fixed\",\"name\":\"f\",\"size\":3}", "\"/wA=\"", NULL},
        {"{\"type\":\"enum\",\"name\":\"e\",\"symbols\":[\"A\",\"B\"]}", "\"B\"", "02"},
        {"{\"type\":\"array\",\"items\":\"long\"}", "[3,27]", "04063600"},
        {"[\"null\",\"string\"]", "\"a\"", "020261"},
        {"[\"null\",\"string\"]", "true", NULL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_t *schema = json_loads(cases[i].schema, JSON_DECODE_ANY, NULL);
        json_t *value = json_loads(cases[i].value, JSON_DECODE_ANY, NULL);
        const struct avro_type *type;
        struct buffer out = {0};
        assert_int_equal(avro_type_compile(schema, arena, &type, NULL), LOCHAN_OK);
        assert_int_equal(avro_encode(type, value, &out, NULL),
                         cases[i].want ? LOCHAN_OK : LOCHAN_USAGE);
        const char *got = "";
        for (size_t k = 0; k < out.size; k++) got = arena_printf(arena, "%s%02x", got, out.data[k]);
        if (cases[i].want) assert_string_equal(got, cases[i].want);
        buffer_release(&out);
        json_decref(value);
        json_decref(schema);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TABLE_TEST(names_of_instant_files),
        SCRATCH_TABLE_TEST(which_times_count_as_committed),
        SCRATCH_TABLE_TEST(instant_times_follow_the_zone_and_the_timeline),
        cmocka_unit_test(a_commit_file_survives_damage_at_every_byte),
        SCRATCH_TABLE_TEST(small_avro_files_cannot_ask_for_much),
        SCRATCH_TABLE_TEST(avro_values_are_encoded_as_specified),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
