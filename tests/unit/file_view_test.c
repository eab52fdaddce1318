/* Which files make up a slice. Times are short numbers, and files hold nothing. */
#include "support/scratch_table.h"
#include "table/file_view.h"

#define TIMELINE ".hoodie/timeline"
#define COMPACTION_OF_A "={\"operations\":[{\"partitionPath\":\"p\",\"fileId\":\"a\"}]}"
#define CLUSTERING_OF_A                                                                            \
    "={\"clusteringPlan\":{\"inputGroups\":[{\"slices\":[{\"partitionPath\":\"p\",\"fileId\":"     \
    "\"a\"}]}]}}"
#define REPLACING_A "={\"partitionToWriteStats\":{},\"partitionToReplaceFileIds\":{\"p\":[\"a\"]}}"
#define LISTING(name, size)                                                                        \
    "={\"partitionToWriteStats\":{\"p\":[{\"fileId\":\"a\",\"path\":\"p/" name                     \
    "\",\"fileSizeInBytes\":" #size "}]}}"
#define BASE(time) "a_0-0-0_" #time ".parquet "
#define LOG(time) ".a_" #time ".log.1_0-0-0 "

/* A slice is written "id@instant", or "id@(instant)" if it has no base file. Then come "+instant"
 * for each log, "~name" for each spare file, and c, k or r with the time of a pending compaction,
 * a pending clustering or its replacement. A failure is "!" and part of its message. */
static const struct view_case {
    const char *name;
    const char *instants, *files; /* between spaces, each "name" or "name=content" */
    const char *current, *versions;
    struct view_time time;
    int version;
} cases[] = {
    {.name = "logs join by completion",
     "10_11.deltacommit 12_13.deltacommit 14_17.deltacommit 15_16.commit",
     BASE(10) LOG(12) LOG(14) BASE(15),
     "a@15+14",
     "a@15+14 a@10+12"},
    {.name = "logs merge by requested time",
     "10_11.deltacommit 12_19.deltacommit 13_14.deltacommit",
     BASE(10) LOG(13) LOG(12),
     "a@10+12+13"},
    {.name = "unfinished writes are hidden",
     "10_11.deltacommit 12.deltacommit.inflight 14.deltacommit.requested",
     BASE(10) LOG(12) LOG(13) BASE(14) ".b_12.log.1_0-0-0",
     "a@10"},
    {.name = "a group of logs",
     "10.deltacommit.inflight 12_13.deltacommit 14_15.deltacommit",
     LOG(10) LOG(12) LOG(14),
     "a@(12)+12+14"},
    {.name = "a group of logs, compacted",
     "10_11.deltacommit 12_13.commit 14_15.deltacommit",
     LOG(10) BASE(12) LOG(14),
     "a@12+14",
     "a@12+14 a@(10)+10"},
    {.name = "a pending compaction",
     "10_11.deltacommit 12_13.deltacommit 14_17.deltacommit 15.compaction.inflight "
     "15.compaction.requested" COMPACTION_OF_A,
     BASE(10) LOG(12) LOG(14) BASE(15) "b_0-0-0_10.parquet",
     "a@10+12+14c15 b@10",
     "a@(15)+14c15 a@10+12c15 b@10"},
    {.name = "a pending clustering",
     "10_11.commit 12.clustering.requested" CLUSTERING_OF_A,
     BASE(10) "b_0-0-0_12.parquet",
     "a@10k12"},
    {.name = "a replaced group",
     "10_11.commit 12_14.replacecommit" REPLACING_A,
     BASE(10) "b_0-0-0_12.parquet",
     "b@12",
     "a@10r12 b@12"},
    {.name = "before a replacement began",
     "10_11.commit 12_14.replacecommit" REPLACING_A,
     BASE(10) "b_0-0-0_12.parquet",
     "a@10",
     "a@10r12 b@12",
     {.requested = "11"}},
    {.name = "before a replacement completed",
     "10_11.commit 12_14.replacecommit" REPLACING_A,
     BASE(10) "b_0-0-0_12.parquet",
     "a@10",
     "a@10r12 b@12",
     {.completed = "13"}},
    {.name = "as of a compaction",
     "10_11.deltacommit 12_13.deltacommit 14_18.commit 15_16.deltacommit",
     BASE(10) LOG(12) BASE(14) LOG(15),
     "a@14",
     "a@14+15 a@10+12",
     {.requested = "14"}},
    {.name = "during a compaction",
     "10_11.deltacommit 12_13.deltacommit 14_18.commit 15_16.deltacommit",
     BASE(10) LOG(12) BASE(14) LOG(15),
     "a@10+12+15",
     "a@14+15 a@10+12",
     {.completed = "16"}},
    {.name = "archived files", "20_21.deltacommit", BASE(10) LOG(12) LOG(20), "a@10+12+20"},
    {.name = "a task that ran twice",
     "10_11.deltacommit 12_13.deltacommit" LISTING(".a_12.log.1_0-0-0", 0),
     BASE(10) LOG(12) ".a_12.log.2_0-0-1",
     "a@10+12",
     "a@10+12~.a_12.log.2_0-0-1"},
    {.name = "a base file made twice",
     "10_11.commit" LISTING("a_0-0-0_10.parquet", 0),
     BASE(10) "a_0-0-1_10.parquet",
     "a@10",
     "a@10~a_0-0-1_10.parquet"},
    {.name = "names that are no logs",
     "10_11.deltacommit 12_13.deltacommit",
     BASE(10) ".a_12.log.1_0-0-0.cdc ..a_12.log.1_0-0-0.crc ._.a_12.log.1_0-0-0 .a_12.log.1_0-0 "
              ".a_12.log._0-0-0 .a_12.log.1_0-0-0.tmp",
     "a@10",
     "a@10~.a_12.log.1_0-0-0.cdc"},
    {.name = "a lost log",
     "10_11.deltacommit 12_13.deltacommit" LISTING(".a_12.log.1_0-0-0", 0),
     BASE(10),
     "!.a_12.log.1_0-0-0 is missing",
     "a@10"},
    {.name = "a short log",
     "10_11.deltacommit 12_13.deltacommit" LISTING(".a_12.log.1_0-0-0", 9),
     BASE(10) LOG(12),
     "!is shorter",
     "a@10+12"},
    {.name = "a lost base file",
     "10_11.commit 12_13.commit" LISTING("a_0-0-0_12.parquet", 0),
     BASE(10),
     "!a_0-0-0_12.parquet is missing",
     "a@10"},
    {.name = "a lost group",
     "12_13.commit" LISTING("a_0-0-0_12.parquet", 0),
     "",
     "!is missing",
     ""},
    {.name = "a cleaned log",
     "12_13.deltacommit" LISTING(".a_12.log.1_0-0-0", 9) " 14_15.commit",
     BASE(14),
     "a@14"},
    {.name = "version 6",
     "10.deltacommit 12.deltacommit 14.commit 16.deltacommit",
     BASE(10) LOG(10) BASE(14) LOG(14) ".a_14.log.2",
     "a@14+14+14",
     "a@14+14+14 a@10+10",
     .version = 6},
    {.name = "version 6 under a compaction",
     "10.deltacommit 14.compaction.requested" COMPACTION_OF_A,
     BASE(10) LOG(10) LOG(14),
     "a@10+10+14c14",
     "a@(14)+14c14 a@10+10c14",
     .version = 6},
    {.name = "version 6 before a compaction",
     "10.deltacommit 14.compaction.requested" COMPACTION_OF_A,
     BASE(10) LOG(10) LOG(14),
     "a@10+10c14",
     "a@(14)+14c14 a@10+10c14",
     {.requested = "13"},
     6},
};

static void put_files(struct scratch_table *scratch, const char *folder, const char *files) {
    char *copy = arena_strdup(&scratch->arena, files), *rest = NULL;
    for (char *name = strtok_r(copy, " ", &rest); name; name = strtok_r(NULL, " ", &rest)) {
        char *content = name + strcspn(name, "=");
        if (*content) *content++ = '\0';
        assert_int_equal(storage_put(scratch->storage, storage_join(&scratch->arena, folder, name),
                                     bytes_of(content), STORAGE_PUBLISH_FLEETING, NULL),
                         LOCHAN_OK);
    }
}

static void describe_slice(const struct file_slice *slice, struct buffer *out) {
    buffer_printf(out, slice->name ? "%s@%s" : "%s@(%s)", slice->file_id, slice->instant);
    for (size_t i = 0; i < slice->log_count; i++) buffer_printf(out, "+%s", slice->logs[i].instant);
    for (size_t i = 0; i < slice->spare_files.count; i++)
        buffer_printf(out, "~%s", slice->spare_files.names[i]);
    if (slice->pending_compaction) buffer_printf(out, "c%s", slice->pending_compaction);
    if (slice->pending_clustering) buffer_printf(out, "k%s", slice->pending_clustering);
    if (slice->replaced_by) buffer_printf(out, "r%s", slice->replaced_by->time);
}

static void expect(const char *name, const char *wanted, lochan_status status,
                   const struct slice_list *list, const lochan_error *error) {
    struct buffer text = {0};
    for (size_t i = 0; i < list->count; i++) {
        if (i) buffer_append_byte(&text, ' ');
        describe_slice(&list->files[i], &text);
    }
    const char *got = status == LOCHAN_OK ? buffer_text(&text) : error->message;
    if (*wanted == '!' ? status != LOCHAN_CORRUPT || !strstr(got, wanted + 1)
                       : strcmp(got, wanted) != 0)
        fail_msg("%s: '%s', not '%s'", name, got, wanted);
    buffer_release(&text);
}

static void load(struct scratch_table *scratch, const char *instants, const char *files,
                 int version, struct table *table) {
    assert_int_equal(storage_remove_tree(scratch->outside, "table", NULL), LOCHAN_OK);
    put_files(scratch, TIMELINE, instants);
    put_files(scratch, "p", files);
    *table = (struct table){.storage = scratch->storage,
                            .layout = {.table_type = TABLE_MERGE_ON_READ, .version = version}};
    assert_int_equal(timeline_load(table->storage, TIMELINE, &table->timeline, NULL), LOCHAN_OK);
    assert_int_equal(timeline_note_listed_files(table->storage, &table->timeline, 8, NULL),
                     LOCHAN_OK);
}

static void files_fall_into_slices(void **state) {
    struct scratch_table *scratch = *state;
    for (const struct view_case *test = cases; test < cases + COUNT_OF(cases); test++) {
        struct table table;
        struct slice_list list;
        lochan_error error;
        load(scratch, test->instants, test->files, test->version ? test->version : 8, &table);
        lochan_status status =
            view_slices_at(&table, "p", test->time, &scratch->arena, &list, &error);
        expect(test->name, test->current, status, &list, &error);
        status = view_versions(&table, "p", &scratch->arena, &list, &error);
        expect(test->name, test->versions ? test->versions : test->current, status, &list, &error);
        timeline_release(&table.timeline);
    }
}

static void the_logs_of_one_write_merge_by_number(void **state) {
    struct scratch_table *scratch = *state;
    struct table table;
    struct slice_list list;
    load(scratch, "12_13.deltacommit", ".a_12.log.10_0-0-0=ten .a_12.log.9_1-0-0=nine", 8, &table);
    assert_int_equal(view_slices(&table, "p", &scratch->arena, &list, NULL), LOCHAN_OK);
    assert_int_equal(list.files->log_count, 2);
    const struct log_file *first = list.files->logs;
    assert_string_equal(first->path, "p/.a_12.log.9_1-0-0");
    assert_string_equal(first->completion, "13");
    assert_int_equal(first->size_bytes, 4);
    timeline_release(&table.timeline);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TABLE_TEST(files_fall_into_slices),
        SCRATCH_TABLE_TEST(the_logs_of_one_write_merge_by_number),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
