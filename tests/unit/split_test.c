/* Split operations through the public API: as a scheduler uses and misuses them, and under a
 * failure of each allocation in turn. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/memory.h"
#include "lochan/split.h"

#define HEADER "id,p,ts,v\n"
#define FIRST_ROWS HEADER "1,a,1,one\n2,a,1,two\n3,b,1,three\n"
#define CHANGED_ROWS HEADER "1,a,1,one\n2,a,2,later\n3,b,1,three\n4,c,1,\n"

enum { MOST_PARCELS = 64 };

static const char *const parts[] = {"part-0.csv", "part-1.csv"};
static const char *const plain[] = {NULL};
static const char *const logged[] = {"type", "mor", "index", "bucket", "buckets", "1", NULL};
static const char *const indexed[] = {"index", "record", NULL};
static lochan_error err;

#define MUST(call)                                                                                 \
    do {                                                                                           \
        if ((call) != LOCHAN_OK) fail_msg("%s: %s", #call, err.message);                           \
    } while (0)

#define MISUSE(call, words)                                                                        \
    do {                                                                                           \
        assert_int_equal((call), LOCHAN_USAGE);                                                    \
        if (!strstr(err.message, words)) fail_msg("%s: %s", #call, err.message);                   \
    } while (0)

/* ---- A table ---- */

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *walk) {
    (void)facts, (void)kind, (void)walk;
    return remove(path);
}

static void save(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    assert_true(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

struct fixture {
    char folder[32];
    lochan_table *table;
    lochan_options *options;
};

static int set_up(void **state) {
    struct fixture *fixture = *state = calloc(1, sizeof *fixture);
    snprintf(fixture->folder, sizeof fixture->folder, "%s/lochan-split-XXXXXX",
             access("/dev/shm", W_OK) == 0 ? "/dev/shm" : "/tmp");
    if (!mkdtemp(fixture->folder) || chdir(fixture->folder) != 0) return -1;
    save("first.csv", FIRST_ROWS);
    save(parts[0], HEADER "2,a,2,earlier\n4,c,1,\n");
    save(parts[1], HEADER "2,a,2,later\n3,b,0,stale\n");
    return lochan_table_open("t", &fixture->table, NULL) ||
           lochan_options_new(&fixture->options, NULL) ||
           lochan_options_set(fixture->options, "threads", "1", NULL) ||
           lochan_options_set(fixture->options, "task-size", "1K", NULL);
}

static int tear_down(void **state) {
    struct fixture *fixture = *state;
    nftw(fixture->folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    lochan_options_free(fixture->options);
    lochan_table_close(fixture->table);
    free(fixture);
    return 0;
}

static lochan_status open_file(const char *path, lochan_input **out) {
    lochan_status status = lochan_input_new(out, &err);
    return status ? status : lochan_input_add_file(*out, path, &err);
}

/* `layout` has names and values in turn. */
static void make_table(const struct fixture *fixture, const char *const *layout) {
    lochan_options *options = NULL;
    lochan_input *input = NULL;
    nftw("t", remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    MUST(lochan_options_new(&options, &err));
    MUST(lochan_options_set(options, "key", "id", &err));
    MUST(lochan_options_set(options, "partition", "p", &err));
    MUST(lochan_options_set(options, "order-by", "ts", &err));
    for (; *layout; layout += 2) MUST(lochan_options_set(options, layout[0], layout[1], &err));
    MUST(open_file("first.csv", &input));
    MUST(lochan_upsert(fixture->table, input, options, NULL, &err));
    lochan_input_free(input);
    lochan_options_free(options);
}

/* Frees the rows. The text is valid until the next call. */
static const char *as_csv(lochan_rows *rows) {
    static char text[256];
    int file = open("rows.csv", O_RDWR | O_CREAT | O_TRUNC, 0600);
    MUST(lochan_rows_write(rows, "csv", file, NULL, &err));
    ssize_t size = pread(file, text, sizeof text - 1, 0);
    text[MAX(size, 0)] = '\0';
    close(file);
    lochan_rows_free(rows);
    return text;
}

static const char *table_as_csv(const struct fixture *fixture) {
    lochan_rows *rows = NULL;
    MUST(lochan_scan(fixture->table, fixture->options, &rows, &err));
    return as_csv(rows);
}

/* ---- A scheduler ---- */

struct scheduler {
    lochan_split *split;
    size_t task_count;
    lochan_report *report;
    lochan_bytes parcels[MOST_PARCELS];
};

static void stop(struct scheduler *scheduler) {
    lochan_split_free(scheduler->split);
    lochan_report_free(scheduler->report);
    for (size_t i = 0; i < MOST_PARCELS; i++) free((void *)scheduler->parcels[i].data);
    *scheduler = (struct scheduler){0};
}

static lochan_bytes copy_of(lochan_bytes bytes) {
    lochan_bytes copy = {malloc(bytes.size + 1), bytes.size};
    memcpy((void *)copy.data, bytes.data, bytes.size);
    return copy;
}

static lochan_status run_task(struct scheduler *scheduler, size_t number, lochan_outcome **out) {
    size_t count, part = lochan_split_task_part(scheduler->split, number);
    const size_t *numbers = lochan_split_task_inputs(scheduler->split, number, &count);
    lochan_bytes task, inputs[MOST_PARCELS];
    for (size_t i = 0; i < count; i++) inputs[i] = scheduler->parcels[numbers[i]];
    lochan_input *input = NULL;
    lochan_status status = lochan_split_task(scheduler->split, number, &task, &err);
    if (!status && part != LOCHAN_NO_PART) status = open_file(parts[part], &input);
    if (!status) status = lochan_task_run(task, input, inputs, count, NULL, out, &err);
    lochan_input_free(input);
    numbers = lochan_split_task_outputs(scheduler->split, number, &count);
    for (size_t i = 0; !status && i < count; i++) { // NOLINT(clang-analyzer-unix.Malloc)
        lochan_bytes *parcel = &scheduler->parcels[numbers[i]];
        free((void *)parcel->data);
        *parcel = copy_of(lochan_outcome_parcel(*out, i));
    }
    if (!status) assert_null(lochan_outcome_parcel(*out, count).data);
    return status;
}

static lochan_status advance(struct scheduler *scheduler) {
    return lochan_split_advance(scheduler->split, &scheduler->task_count, &scheduler->report, &err);
}

/* Runs rounds, each from its last task to its first, until one has this stage; "" is the end. */
static lochan_status run_until(struct scheduler *scheduler, const char *stage) {
    lochan_status status = scheduler->task_count ? LOCHAN_OK : advance(scheduler);
    while (!status && strcmp(lochan_split_stage(scheduler->split), stage) != 0) {
        for (size_t task = scheduler->task_count; !status && task--;) {
            lochan_outcome *outcome = NULL;
            status = run_task(scheduler, task, &outcome);
            if (!status)
                status =
                    lochan_split_accept(scheduler->split, lochan_outcome_result(outcome), &err);
            lochan_outcome_free(outcome);
        }
        if (!status) status = advance(scheduler);
    }
    return status;
}

static lochan_status begin_upsert(const struct fixture *fixture, struct scheduler *scheduler) {
    lochan_input *like = NULL;
    lochan_status status = open_file(parts[0], &like);
    if (!status)
        status = lochan_split_upsert(fixture->table, like, COUNT_OF(parts), fixture->options,
                                     &scheduler->split, &err);
    lochan_input_free(like);
    return status;
}

static lochan_status upsert(const struct fixture *fixture) {
    struct scheduler scheduler = {0};
    lochan_status status = begin_upsert(fixture, &scheduler);
    if (!status) status = run_until(&scheduler, "");
    stop(&scheduler);
    return status;
}

static lochan_status compact(const struct fixture *fixture) {
    struct scheduler scheduler = {0};
    lochan_status status =
        lochan_split_compact(fixture->table, fixture->options, &scheduler.split, &err);
    if (!status) status = run_until(&scheduler, "");
    stop(&scheduler);
    return status;
}

static lochan_status open_first_share(const struct fixture *fixture, lochan_rows **rows) {
    struct scheduler scheduler = {0};
    lochan_bytes task;
    lochan_status status =
        lochan_split_scan(fixture->table, fixture->options, &scheduler.split, &err);
    if (!status) status = advance(&scheduler);
    if (!status) status = lochan_split_task(scheduler.split, 0, &task, &err);
    if (!status) status = lochan_task_scan(task, NULL, rows, &err);
    stop(&scheduler);
    return status;
}

static lochan_status scan(const struct fixture *fixture) {
    lochan_rows *rows = NULL;
    lochan_status status = open_first_share(fixture, &rows);
    lochan_rows_free(rows);
    return status;
}

/* ---- Tests ---- */

static void the_later_part_wins_whichever_runs_first(void **state) {
    const char *const *layouts[] = {plain, logged, indexed};
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        struct scheduler scheduler = {0};
        make_table(*state, layouts[i]);
        MUST(begin_upsert(*state, &scheduler));
        MUST(run_until(&scheduler, "writing"));
        assert_null(scheduler.report);
        assert_string_equal(table_as_csv(*state), FIRST_ROWS);
        MUST(run_until(&scheduler, ""));
        assert_non_null(lochan_report_text(scheduler.report, "completion"));
        assert_string_equal(table_as_csv(*state), CHANGED_ROWS);
        lochan_report_free(scheduler.report);
        MISUSE(advance(&scheduler), "has ended");
        stop(&scheduler);
    }
}

static void a_scan_task_outlives_its_split(void **state) {
    lochan_rows *rows = NULL;
    make_table(*state, plain);
    MUST(open_first_share(*state, &rows));
    MUST(upsert(*state));
    assert_string_equal(as_csv(rows), HEADER "1,a,1,one\n2,a,1,two\n");
}

static void damaged_bytes_are_refused(void **state) {
    struct scheduler scheduler = {0};
    lochan_outcome *outcome = NULL, *none = NULL;
    lochan_bytes task;
    make_table(*state, plain);
    MUST(begin_upsert(*state, &scheduler));
    MUST(run_until(&scheduler, "placing"));
    MUST(run_task(&scheduler, 0, &outcome));
    MUST(lochan_split_task(scheduler.split, 0, &task, &err));
    lochan_bytes parcel = scheduler.parcels[*lochan_split_task_inputs(scheduler.split, 0, NULL)];
    lochan_bytes result = lochan_outcome_result(outcome), *all[] = {&task, &parcel, &result};
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        const lochan_bytes whole = *all[i];
        for (size_t at = 0; at < 2 * whole.size; at++) {
            *all[i] = copy_of((lochan_bytes){whole.data, MIN(at, whole.size)});
            if (at >= whole.size) ((uint8_t *)all[i]->data)[at - whole.size] ^= 0x10;
            assert_int_equal(all[i] == &result
                                 ? lochan_split_accept(scheduler.split, result, &err)
                                 : lochan_task_run(task, NULL, &parcel, 1, NULL, &none, &err),
                             LOCHAN_USAGE);
            free((void *)all[i]->data);
        }
        *all[i] = whole;
    }
    lochan_bytes other_release = copy_of(task);
    ((char *)other_release.data)[strlen("lochanT")] = 'x';
    MISUSE(lochan_task_run(other_release, NULL, &parcel, 1, NULL, &none, &err), "the same release");
    free((void *)other_release.data);
    lochan_outcome_free(outcome);
    MUST(run_until(&scheduler, ""));
    assert_string_equal(table_as_csv(*state), CHANGED_ROWS);
    stop(&scheduler);
}

static void misuse_is_refused_and_does_no_harm(void **state) {
    const struct fixture *fixture = *state;
    struct scheduler scheduler = {0}, other = {0};
    lochan_outcome *outcome = NULL, *none = NULL;
    lochan_rows *rows = NULL;
    lochan_bytes task;
    make_table(fixture, plain);
    MISUSE(lochan_split_insert(fixture->table, NULL, 1, NULL, &other.split, &err), "`like`");
    MISUSE(advance(&other), "`split`");
    MUST(begin_upsert(fixture, &scheduler));
    MUST(begin_upsert(fixture, &other));
    MUST(advance(&scheduler));
    MISUSE(lochan_split_task(scheduler.split, 2, &task, &err), "no task 2");
    assert_int_equal(lochan_split_task_part(scheduler.split, 2), LOCHAN_NO_PART);

    MUST(run_task(&scheduler, 0, &outcome));
    lochan_bytes result = lochan_outcome_result(outcome);
    MUST(lochan_split_task(scheduler.split, 0, &task, &err));
    MISUSE(lochan_task_run(task, NULL, NULL, 0, NULL, &none, &err), "needs its part");
    MISUSE(lochan_task_run(task, NULL, NULL, 0, fixture->options, &none, &err), "give task-size");
    MISUSE(lochan_task_run(result, NULL, NULL, 0, NULL, &none, &err), "not a task");
    MISUSE(lochan_task_scan(task, NULL, &rows, &err), "not a scan's");
    MISUSE(lochan_split_accept(scheduler.split, task, &err), "not a result");
    MISUSE(lochan_split_accept(other.split, result, &err), "another split");
    MUST(lochan_split_accept(scheduler.split, result, &err));
    MUST(lochan_split_accept(scheduler.split, result, &err));
    MISUSE(lochan_split_advance(scheduler.split, &(size_t){0}, NULL, &err), "1 of the round's 2");

    MUST(run_until(&scheduler, "locating"));
    MUST(lochan_split_accept(scheduler.split, result, &err));
    MUST(lochan_split_task(scheduler.split, 0, &task, &err));
    MISUSE(lochan_task_run(task, NULL, NULL, 0, NULL, &none, &err), "parcels, not 0");
    MUST(run_until(&scheduler, ""));
    assert_string_equal(table_as_csv(fixture), CHANGED_ROWS);
    lochan_outcome_free(outcome);
    stop(&scheduler);
    stop(&other);
}

static long allocations, failing_allocation;

static bool allow(size_t size) {
    (void)size;
    return ++allocations != failing_allocation;
}

static void every_allocation_may_fail(void **state) {
    static const struct sweep {
        const char *const *layout;
        lochan_status (*operation)(const struct fixture *);
    } sweeps[] = {
        {plain, upsert}, {logged, upsert}, {indexed, upsert}, {logged, compact}, {logged, scan}};
    long stride = getenv("LOCHAN_THOROUGH") ? 1 : 17;
    for (const struct sweep *sweep = sweeps; sweep < sweeps + COUNT_OF(sweeps); sweep++) {
        const char *before = sweep->operation == upsert ? FIRST_ROWS : CHANGED_ROWS;
        lochan_status status = LOCHAN_OK;
        failing_allocation = 1;
        do {
            if (status == LOCHAN_OK) make_table(*state, sweep->layout);
            if (status == LOCHAN_OK && sweep->operation != upsert) MUST(upsert(*state));
            allocations = 0;
            mem_set_gate(allow);
            status = sweep->operation(*state);
            mem_set_gate(NULL);
            if (status != LOCHAN_OK && (status != LOCHAN_NO_MEMORY || err.status != status))
                fail_msg("sweep %td, allocation %ld: %s", sweep - sweeps, failing_allocation,
                         err.message);
            assert_string_equal(table_as_csv(*state), status ? before : CHANGED_ROWS);
            failing_allocation += stride;
        } while (allocations >= failing_allocation - stride);
        assert_true(failing_allocation > 20);
    }
}

#define WITH_FIXTURE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_FIXTURE(the_later_part_wins_whichever_runs_first),
        WITH_FIXTURE(a_scan_task_outlives_its_split),
        WITH_FIXTURE(damaged_bytes_are_refused),
        WITH_FIXTURE(misuse_is_refused_and_does_no_harm),
        WITH_FIXTURE(every_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
