#include <stdatomic.h>
#include <stdio.h>

#include "base/cgroup.h"
#include "base/system.h"
#include "support/literal.h"
#include "support/scratch_table.h"
#include "table/budget.h"
#include "write/edits.h"

#define MIB ((uint64_t)1 << 20)

/* ---- Control groups ---- */

#define V1_MOUNTS                                                                                  \
    "37 36 0:33 / /sys/cpu rw - cgroup cgroup rw,cpu\n"                                            \
    "40 36 0:36 / /sys/memory rw,relatime shared:9 - cgroup cgroup rw,memory\n"
#define V2_MOUNTS "22 1 8:1 / / rw - ext4 /dev/vda rw\n46 36 0:42 / /sys rw - cgroup2 cgroup2 rw\n"

static const struct {
    const char *name, *groups, *mounts;
    const char *files[2][2];
    uint64_t limit;
} cgroup_cases[] = {
    {"version 2", "0::/a/b\n", V2_MOUNTS, {{"sys/a/b/memory.max", "1048576\n"}}, MIB},
    {"no limit", "0::/a\n", V2_MOUNTS, {{"sys/a/memory.max", "max\n"}}, CGROUP_UNLIMITED},
    {"a parent's",
     "0::/a/b\n",
     V2_MOUNTS,
     {{"sys/a/b/memory.max", "900\n"}, {"sys/a/memory.max", "700\n"}},
     700},
    {"a namespace", "0::/\n", V2_MOUNTS, {{"sys/memory.max", "800\n"}}, 800},
    {"a sibling's", "0::/a\n", V2_MOUNTS, {{"sys/b/memory.max", "800\n"}}, CGROUP_UNLIMITED},
    {"version 1",
     "5:cpu:/b\n4:memory:/a\n0::/\n",
     V1_MOUNTS,
     {{"sys/memory/a/memory.limit_in_bytes", "600\n"},
      {"sys/memory/b/memory.limit_in_bytes", "500\n"}},
     600},
    {"none in version 1",
     "4:memory:/\n",
     V1_MOUNTS,
     {{"sys/memory/memory.limit_in_bytes", "9223372036854771712\n"}},
     CGROUP_UNLIMITED},
    {"a container's part of the hierarchy",
     "4:cpu,memory:/docker/1\n",
     "40 36 0:36 /docker/1 /sys/memory ro - cgroup cgroup rw,cpu,memory\n",
     {{"sys/memory/memory.limit_in_bytes", "400\n"}},
     400},
    {"another part",
     "4:memory:/docker/12\n",
     "40 36 0:36 /docker/1 /sys/memory ro - cgroup cgroup rw,memory\n",
     {{"sys/memory/memory.limit_in_bytes", "400\n"}},
     CGROUP_UNLIMITED},
    {"not a number", "0::/\n", V2_MOUNTS, {{"sys/memory.max", "12x\n"}}, CGROUP_UNLIMITED},
    {"short lines", "\n0\n0:\n0::/\n", " - \n1 2 - cgroup2\n", {{0}}, CGROUP_UNLIMITED},
};

static void put(struct scratch_table *scratch, size_t root, const char *name, const char *text) {
    char *path = arena_printf(&scratch->arena, "%zu/%s", root, name);
    assert_int_equal(storage_put(scratch->storage, path, bytes_of(text), STORAGE_REPLACE, NULL),
                     LOCHAN_OK);
}

static void the_least_limit_of_a_control_group_is_found(void **state) {
    struct scratch_table *scratch = *state;
    for (size_t i = 0; i < COUNT_OF(cgroup_cases); i++) {
        const char *root =
            arena_printf(&scratch->arena, "%s/%zu", storage_location(scratch->storage), i);
        assert_true(cgroup_memory_limit_under(root) == CGROUP_UNLIMITED);
        put(scratch, i, "proc/self/cgroup", cgroup_cases[i].groups);
        put(scratch, i, "proc/self/mountinfo", cgroup_cases[i].mounts);
        for (size_t n = 0; n < 2 && cgroup_cases[i].files[n][0]; n++)
            put(scratch, i, cgroup_cases[i].files[n][0], cgroup_cases[i].files[n][1]);
        if (cgroup_memory_limit_under(root) != cgroup_cases[i].limit)
            fail_msg("%s", cgroup_cases[i].name);
    }
}

static void the_default_is_half_of_a_low_limit(void **state) {
    (void)state;
    assert_int_equal(budget_default_bytes(CGROUP_UNLIMITED), 512 * MIB);
    assert_int_equal(budget_default_bytes(4096 * MIB), 512 * MIB);
    assert_int_equal(budget_default_bytes(600 * MIB), 300 * MIB);
    assert_int_equal(budget_default_bytes(MIB), 16 * MIB);
}

/* ---- Lanes ---- */

enum { LANE_WEIGHT = 6, LANES = 2, ITEMS = 200 };

struct weighed_loop {
    struct pool *pool;
    _Atomic uint64_t weight;
    atomic_size_t inner_items;
};

static uint64_t weigh(void *argument, size_t index) {
    (void)argument;
    return index % 7 ? index % 7 : 1000;
}

static lochan_status count_item(void *argument, size_t index, lochan_error *err) {
    (void)index;
    (void)err;
    ((struct weighed_loop *)argument)->inner_items++;
    return LOCHAN_OK;
}

static lochan_status run_weighed(void *argument, size_t index, lochan_error *err) {
    struct weighed_loop *loop = argument;
    uint64_t weight = MIN(weigh(loop, index), LANE_WEIGHT);
    uint64_t running = atomic_fetch_add(&loop->weight, weight) + weight;
    if (running > (uint64_t)LANE_WEIGHT * LANES) return LOCHAN_NO_MEMORY;
    system_sleep_ms(1);
    TRY(pool_run(loop->pool, 3, count_item, loop, err));
    loop->weight -= weight;
    return LOCHAN_OK;
}

static void a_limited_loop_runs_every_item_within_its_lanes(void **state) {
    (void)state;
    struct weighed_loop loop = {0};
    assert_int_equal(pool_open(8, &loop.pool, NULL), LOCHAN_OK);
    struct pool_limit limit = {weigh, LANE_WEIGHT, LANES};
    assert_int_equal(pool_run_limited(loop.pool, ITEMS, run_weighed, &loop, limit, NULL),
                     LOCHAN_OK);
    assert_int_equal(loop.inner_items, 3 * ITEMS);
    pool_close(loop.pool);
}

/* ---- Edits ---- */

enum { EDIT_COUNT = 3001, RUN_EDITS = 700 };

static lochan_status add_edits(struct edit_list *list, struct batch_store *store) {
    for (uint32_t i = 0; i < EDIT_COUNT; i++) {
        uint32_t row = i * 1009 % EDIT_COUNT;
        TRY(edit_list_add(list, (struct edit){(uint64_t)row << 30, row, row % 3}, NULL));
        if (i % RUN_EDITS == 0) TRY(edit_list_seal(list, store, NULL));
    }
    return edit_list_seal(list, store, NULL);
}

static lochan_status read_edits_back(const void *argument) {
    (void)argument;
    struct batch_store *store = NULL;
    struct edit_list list = {0};
    struct edit_reader reader = {0};
    lochan_status status;
    TRY_OR_DONE(batch_store_open(sizeof(struct edit) * 2 * RUN_EDITS, &store, NULL));
    TRY_OR_DONE(add_edits(&list, store));
    TRY_OR_DONE(edit_reader_start(&reader, &list, 1U << EDIT_ORDERED_DELETE, NULL));
    uint64_t row = EDIT_ORDERED_DELETE;
    for (size_t count = 1; count;) {
        TRY_OR_DONE(edit_reader_next(&reader, 99, &count, NULL));
        for (size_t i = 0; i < count; i++, row += 3) {
            assert_int_equal(edit_reader_rows(&reader)[i], row);
            assert_int_equal(edit_reader_edits(&reader)[i].position, row << 30);
        }
    }
    assert_int_equal(row, EDIT_COUNT);
done:
    edit_reader_release(&reader);
    edit_list_release(&list);
    batch_store_close(store);
    return status;
}

static void edits_come_back_by_row_from_memory_and_disk(void **state) {
    (void)state;
    assert_int_equal(read_edits_back(NULL), LOCHAN_OK);
    literal_sweep_memory(read_edits_back, NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TABLE_TEST(the_least_limit_of_a_control_group_is_found),
        cmocka_unit_test(the_default_is_half_of_a_low_limit),
        cmocka_unit_test(a_limited_loop_runs_every_item_within_its_lanes),
        cmocka_unit_test(edits_come_back_by_row_from_memory_and_disk),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
