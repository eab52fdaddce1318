/* Log blocks byte by byte: ordering values, damage and want of memory. */
#include "base/ascii.h"
#include "base/memory.h"
#include "format/avro/schema.h"
#include "format/log/writer.h"
#include "storage/backend.h"
#include "support/literal.h"

#define FIELD(name, type) "{\"name\":\"" name "\",\"type\":" type "}"
#define RECORD(name, fields) "{\"type\":\"record\",\"name\":\"" name "\",\"fields\":[" fields "]}"
#define ARRAY(type) "{\"type\":\"array\",\"items\":" type "}"
#define MAP(type) "{\"type\":\"map\",\"values\":" type "}"
#define ONE_COLUMN(type) RECORD("r", FIELD("a", type))
#define DECIMAL "{\"type\":\"bytes\",\"logicalType\":\"decimal\",\"precision\":9,\"scale\":2}"
#define ENUM "{\"type\":\"enum\",\"name\":\"e\",\"symbols\":[\"A\",\"B\"]}"

/* ---- Files in memory ---- */

struct memory_file {
    struct storage_reader reader;
    struct storage_writer writer;
    struct buffer bytes;
};

static lochan_status memory_read(struct storage_reader *self, uint64_t offset, void *into,
                                 size_t size, lochan_error *err) {
    (void)err;
    memcpy(into, ((struct memory_file *)self)->bytes.data + offset, size);
    return LOCHAN_OK;
}

static lochan_status memory_write(struct storage_writer *self, struct bytes data,
                                  lochan_error *err) {
    struct memory_file *file = (void *)((char *)self - offsetof(struct memory_file, writer));
    buffer_append_bytes(&file->bytes, data);
    return buffer_status(&file->bytes, err);
}

static lochan_status memory_finish(struct storage_writer *self, lochan_error *err) {
    (void)self, (void)err;
    return LOCHAN_OK;
}

static void memory_close_reader(struct storage_reader *self) { (void)self; }
static void memory_close_writer(struct storage_writer *self) { (void)self; }

static struct memory_file memory_file(void) {
    static const struct storage_reader_ops reading = {memory_read, memory_close_reader, NULL};
    static const struct storage_writer_ops writing = {memory_write, NULL, memory_finish,
                                                      memory_close_writer};
    return (struct memory_file){.reader = {&reading, "log", 0, 0}, .writer = {.ops = &writing}};
}

static void put_number(struct buffer *out, size_t width, uint64_t value) {
    while (width--) buffer_append_byte(out, (uint8_t)(value >> (8 * width)));
}

static void put_hex(struct buffer *out, const char *hex) {
    for (; *hex; hex += *hex == ' ' ? 1 : 2)
        if (*hex != ' ') buffer_append_byte(out, (uint8_t)hex_pair(hex));
}

/* A block as Hudi frames it. `record` is a row, or the list of deletes. */
static void put_block(struct buffer *out, enum log_block_type type, const char *schema,
                      struct bytes record) {
    size_t content = (type == LOG_BLOCK_AVRO ? 12 : 8) + record.size;
    size_t length = 49 + strlen(schema) + content;
    buffer_append_text(out, "#HUDI#");
    put_number(out, 8, length);
    put_number(out, 4, 1);
    put_number(out, 4, type);
    put_hex(out, "00000002 00000000 00000001 31 00000002");
    put_number(out, 4, strlen(schema));
    buffer_append_text(out, schema);
    put_number(out, 8, content);
    put_hex(out, type == LOG_BLOCK_AVRO ? "00000003 00000001" : "00000003");
    put_number(out, 4, record.size);
    buffer_append_bytes(out, record);
    put_number(out, 4, 0);
    put_number(out, 8, length + 6);
}

/* ---- Reading and writing whole files ---- */

struct reading {
    const struct field *ordering, *wanted;
    struct arena *arena; /* if NULL, the records are only counted */
    const char *spelled;
    size_t count;
    lochan_error err;
};

static lochan_status drain(struct row_source *source, struct reading *reading) {
    struct row_cursor cursor = {.source = source};
    struct batch batch;
    lochan_status status = batch_init(&batch, source->schema, &reading->err);
    while (status == LOCHAN_OK) {
        status = row_cursor_next(&cursor, &batch, &reading->err);
        if (status != LOCHAN_OK || batch.row_count == 0) break;
        reading->count += batch.row_count;
        if (reading->arena)
            reading->spelled = arena_printf(reading->arena, "%s%s", reading->spelled,
                                            literal_spell_batch(reading->arena, &batch));
    }
    row_part_close(cursor.part);
    batch_release(&batch);
    row_source_close(source);
    return status;
}

static lochan_status read_log(struct memory_file *file, struct reading *reading) {
    struct log_reader *reader = NULL;
    struct log_schemas *schemas = NULL;
    lochan_error *err = &reading->err;
    lochan_status status;
    reading->spelled = "";
    reading->count = 0;
    file->reader.size = file->bytes.size;
    TRY_OR_DONE(log_open(&file->reader, &reader, err));
    TRY_OR_DONE(log_schemas_open(&schemas, err));
    for (size_t i = 0; i < log_block_count(reader); i++) {
        const struct log_block *block = log_block_at(reader, i);
        struct row_source *source;
        TRY_OR_DONE(block->type == LOG_BLOCK_DELETE
                        ? log_block_deletes(reader, block, reading->ordering, &source, err)
                        : log_block_rows(reader, block, schemas, reading->wanted, &source, err));
        TRY_OR_DONE(drain(source, reading));
    }
done:
    log_schemas_close(schemas);
    log_close(reader);
    return status;
}

struct writing {
    const char *schema;
    const struct parquet_input *inputs;
    struct log_deletes deletes;
    const uint32_t *rows;
    size_t row_count, delete_count;
};

static lochan_status write_log(struct memory_file *file, const struct writing *writing,
                               lochan_error *err) {
    struct log_schemas *schemas = NULL;
    struct log_writer *writer = NULL;
    struct log_write_options options = {"20250101000000000", writing->schema, "p", 0};
    lochan_status status;
    TRY_OR_DONE(log_schemas_open(&schemas, err));
    TRY_OR_DONE(log_writer_open(&file->writer, &options, schemas, &writer, err));
    if (writing->inputs)
        TRY_OR_DONE(
            log_writer_append(writer, writing->inputs, writing->rows, writing->row_count, err));
    TRY_OR_DONE(
        log_writer_delete(writer, &writing->deletes, writing->rows, writing->delete_count, err));
    TRY_OR_DONE(log_writer_finish(writer, err));
    TRY_OR_DONE(storage_finish(&file->writer, err));
done:
    log_writer_close(writer);
    log_schemas_close(schemas);
    storage_writer_close(&file->writer);
    return status;
}

static void check_block(enum log_block_type type, const char *schema, const char *ordering,
                        const char *hex, const char *want) {
    struct arena arena = {0};
    struct buffer record = {0};
    struct memory_file file = memory_file();
    put_hex(&record, hex);
    put_block(&file.bytes, type, schema, buffer_bytes(&record));
    struct reading reading = {.arena = &arena,
                              .ordering = ordering ? literal_type(&arena, ordering) : NULL};
    lochan_status status = read_log(&file, &reading);
    literal_check(hex, want, status, &reading.err, reading.spelled);
    buffer_release(&record);
    buffer_release(&file.bytes);
    arena_release(&arena);
}

/* ---- Tests ---- */

static void rows_that_few_writers_make(void **state) {
    (void)state;
    static const struct {
        const char *schema, *hex, *want;
    } cases[] = {
        {ONE_COLUMN(ARRAY("\"int\"")), "03 04 02 04  02 06  00", "{'a':[1,2,3]}"},
        {ONE_COLUMN(MAP("\"int\"")), "01 06 02 6b 02  00", "{'a':{'k':1}}"},
        {ONE_COLUMN(ARRAY("\"int\"")), "feffffffffffffff7f 00", "!row 1 does not match"},
        {ONE_COLUMN(ARRAY(RECORD("e", ""))), "00", "!a record without fields"},
        {ONE_COLUMN("\"long\""), "ffffffffffffffffff01", "{'a':-9223372036854775808}"},
        {ONE_COLUMN("\"long\""), "80", "!row 1 does not match"},
        {ONE_COLUMN("\"long\""), "02 02", "!row 1 does not match"},
        {ONE_COLUMN("\"int\""), "8080808010", "!row 1 does not match"},
        {ONE_COLUMN("\"boolean\""), "02", "!row 1 does not match"},
        {ONE_COLUMN("\"string\""), "01", "!row 1 does not match"},
        {ONE_COLUMN("\"string\""), "", "!row 1 does not match"},
        {ONE_COLUMN("[\"int\"]"), "02", "!row 1 does not match"},
        {ONE_COLUMN("[\"int\",\"null\"]"), "04", "!row 1 does not match"},
        {ONE_COLUMN("[\"int\",\"string\"]"), "00 00", "!a union is supported only"},
        {ONE_COLUMN(ENUM), "04", "!row 1 does not match"},
        {ONE_COLUMN(DECIMAL), "22 ffffffffffffffffffffffffffffffff9c", "{'a':-1.00}"},
        {ONE_COLUMN(DECIMAL), "22 0100000000000000000000000000000000", "!row 1 does not match"},
        {ONE_COLUMN(DECIMAL), "00", "!row 1 does not match"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        check_block(LOG_BLOCK_AVRO, cases[i].schema, NULL, cases[i].hex, cases[i].want);
}

/* A list with one delete, of key "k" in partition "p". */
#define DELETE(ordering) "02 02026b 020270 " ordering " 00"
#define DELETED(values) "{'_hoodie_record_key':'k'" values "}"

static void ordering_values_arrive_in_the_tables_types(void **state) {
    (void)state;
    static const struct {
        const char *type, *hex, *want;
    } cases[] = {
        {"struct<a: int64>", DELETE("04 00"), DELETED(",'a':null")},
        {"struct<a: int32>", DELETE("04 00"), DELETED(",'a':null")},
        {"struct<a: string>", DELETE("00"), DELETED(",'a':null")},
        {"struct<a: int64>", DELETE("06 00"), DELETED(",'a':0")},
        {"struct<a: int64>", DELETE("04 0a"), DELETED(",'a':5")},
        {"struct<a: double>", DELETE("08 0000c03f"), DELETED(",'a':1.5")},
        {"struct<a: string>", DELETE("0e 04 6869"), DELETED(",'a':'hi'")},
        {"struct<a: binary>", DELETE("0c 04 6869"), DELETED(",'a':'aGk='")},
        {"struct<a: date>", DELETE("10 00"), DELETED(",'a':'1970-01-01'")},
        {"struct<a: date>", DELETE("04 02"), DELETED(",'a':'1970-01-02'")},
        {"struct<a: timestamp(us,UTC)>", DELETE("06 80897a"),
         DELETED(",'a':'1970-01-01T00:00:01Z'")},
        {"struct<a: timestamp(us,UTC)>", DELETE("16 80897a"),
         DELETED(",'a':'1970-01-01T00:00:01Z'")},
        {"struct<a: decimal(5,2)>", DELETE("12 0e 05543df729c000"), DELETED(",'a':1.50")},
        {"struct<a: decimal(5,2)>", DELETE("12 02 01"), "!ordering column a"},
        {"struct<a: int64>", DELETE("02 01"), "!ordering column a"},
        {"struct<a: int64>", DELETE("1a"), "!delete 1: it is damaged"},
        {"struct<a: int32, b: date>", DELETE("18 02 04 0400 1802 00"),
         DELETED(",'a':0,'b':'1970-01-02'")},
        {"struct<a: float, b: int64>", DELETE("18 02 01 04 0400 02 0602 00"),
         DELETED(",'a':null,'b':1")},
        {"struct<a: int32, b: int64>", DELETE("04 00"), DELETED(",'a':null,'b':null")},
        {"struct<a: int32, b: int64>", DELETE("04 02"), "!1 ordering values, and the table 2"},
        {NULL, DELETE("18 02 04 0400 1802 00"), DELETED("")},
        {NULL, "01 0c 02026b 00 0400 00", DELETED("")},
        {NULL, "02 00 00 0400 00", "!delete 1: it is damaged"},
        {NULL, "00", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        check_block(LOG_BLOCK_DELETE, "", cases[i].type, cases[i].hex, cases[i].want);
}

static void deletes_take_the_wrappers_that_spark_compares(void **state) {
    (void)state;
    static const struct {
        const char *type, *row, *hex; /* no bytes if it cannot be carried */
    } cases[] = {
        {"struct<k: string>", "{k}", DELETE("04 00")},
        {"struct<k: string, a: string>", "{k,null}", DELETE("04 00")},
        {"struct<k: string, a: boolean>", "{k,false}", DELETE("02 00")},
        {"struct<k: string, a: int32>", "{k,-1}", DELETE("04 01")},
        {"struct<k: string, a: int64>", "{k,0}", DELETE("06 00")},
        {"struct<k: string, a: float>", "{k,1.5}", DELETE("08 0000c03f")},
        {"struct<k: string, a: double>", "{k,1.5}", DELETE("0a 000000000000f83f")},
        {"struct<k: string, a: date>", "{k,1970-01-02}", DELETE("04 02")},
        {"struct<k: string, a: timestamp(us,UTC)>", "{k,1970-01-01T00:00:01Z}",
         DELETE("06 80897a")},
        {"struct<k: string, a: int32, b: int64>", "{k,0,1}", DELETE("18 02 04 0400 0602 00")},
        {"struct<k: string, a: int32, b: int64>", "{k,null,1}", NULL},
        {"struct<k: string, a: int32>", "{k,0}", NULL},
        {"struct<k: string, a: date>", "{k,1970-01-01}", NULL},
        {"struct<k: string, a: string>", "{k,x}", DELETE("0e 0278")},
        {"struct<k: string, a: binary>", "{k,x}", NULL},
        {"struct<k: string, a: decimal(5,2)>", "{k,1.5}", NULL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct arena arena = {0};
        struct batch batch;
        literal_batch(&batch, literal_type(&arena, cases[i].type), cases[i].row);
        const struct column *ordering[2] = {0};
        size_t count = batch.schema->child_count - 1;
        for (size_t j = 0; j < count; j++) ordering[j] = &batch.columns[1 + j];
        struct writing writing = {.schema = ONE_COLUMN("\"int\""),
                                  .deletes = {batch.columns, ordering, count},
                                  .delete_count = 1};
        struct memory_file file = memory_file();
        assert_int_equal(log_can_carry_delete(&writing.deletes, 0), cases[i].hex != NULL);
        assert_int_equal(write_log(&file, &writing, NULL),
                         cases[i].hex ? LOCHAN_OK : LOCHAN_REFUSED);
        struct buffer want = {0};
        put_hex(&want, cases[i].hex ? cases[i].hex : "");
        if (want.size)
            assert_memory_equal(file.bytes.data + file.bytes.size - 12 - want.size, want.data,
                                want.size);
        buffer_release(&want);
        buffer_release(&file.bytes);
        batch_release(&batch);
        arena_release(&arena);
    }
}

static void values_that_the_schema_forbids_are_refused(void **state) {
    (void)state;
    static const struct {
        const char *schema, *type, *value;
    } cases[] = {
        {ONE_COLUMN("\"int\""), "int32", "null"},
        {ONE_COLUMN("\"int\""), "int64", "1"},
        {ONE_COLUMN(ARRAY("\"int\"")), "list<int32>", "[1,null]"},
        {ONE_COLUMN(DECIMAL), "decimal(9,3)", "1"},
        {ONE_COLUMN(ENUM), "string", "C"},
        {ONE_COLUMN("{\"type\":\"fixed\",\"name\":\"f\",\"size\":2}"), "binary", "abc"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct arena arena = {0};
        struct column column;
        literal_column(&column, literal_type(&arena, cases[i].type), cases[i].value);
        struct parquet_input input = {.column = &column};
        struct writing writing = {.schema = cases[i].schema, .inputs = &input, .row_count = 1};
        struct memory_file file = memory_file();
        lochan_error err;
        literal_check(cases[i].value, "!column a", write_log(&file, &writing, &err), &err, "");
        assert_int_equal(file.bytes.size, 0);
        column_release(&column);
        arena_release(&arena);
    }
}

/* A data block and a delete block, each of rows 2 and 0. */
struct sample {
    struct arena arena;
    struct batch batch;
    struct parquet_input inputs[6];
    const struct column *ordering;
    struct writing writing;
    struct memory_file file;
};

#define SAMPLE_ITEM RECORD("i", FIELD("d", "[" DECIMAL ",\"null\"]") "," FIELD("e", ENUM))
#define SAMPLE_SCHEMA                                                                                 \
    RECORD(                                                                                           \
        "r",                                                                                          \
        FIELD("k", "\"string\"") "," FIELD("c", "[\"null\",\"string\"]") "," FIELD(                   \
            "l",                                                                                      \
            ARRAY(                                                                                    \
                "[\"null\"," SAMPLE_ITEM                                                              \
                "]")) "," FIELD("m",                                                                  \
                                MAP("\"double\"")) "," FIELD("b",                                     \
                                                             "[\"null\",\"boolean\"]") "," FIELD("t", \
                                                                                                 "[\"null\",\"int\"]"))
#define SAMPLE_SPELLED                                                                             \
    "{'k':'z','c':'same','l':[],'m':{},'b':null,'t':null},"                                        \
    "{'k':'x','c':'same','l':[{'d':-1.25,'e':'B'},null],'m':{'a':1.5},'b':true,'t':7}"             \
    "{'_hoodie_record_key':'z','t':null},{'_hoodie_record_key':'x','t':7}"

static int sample_set_up(void **state) {
    static const uint32_t rows[] = {2, 0};
    struct sample *sample = *state = mem_calloc(1, sizeof *sample);
    const struct field *schema;
    assert_int_equal(
        avro_schema_parse(bytes_of(SAMPLE_SCHEMA), &sample->arena, &schema, NULL, NULL), LOCHAN_OK);
    literal_batch(&sample->batch, schema,
                  "{x,null,[{-1.25,B},null],[a=1.5],true,7},{y,null,[],[],false,8},"
                  "{z,null,[],[],null,null}");
    for (size_t i = 0; i < schema->child_count; i++)
        sample->inputs[i].column = &sample->batch.columns[i];
    sample->inputs[1] = (struct parquet_input){.constant = bytes_of("same")};
    sample->ordering = &sample->batch.columns[5];
    sample->writing = (struct writing){
        SAMPLE_SCHEMA, sample->inputs, {sample->batch.columns, &sample->ordering, 1}, rows, 2, 2};
    sample->file = memory_file();
    return write_log(&sample->file, &sample->writing, NULL) != LOCHAN_OK;
}

static int sample_tear_down(void **state) {
    struct sample *sample = *state;
    batch_release(&sample->batch);
    buffer_release(&sample->file.bytes);
    arena_release(&sample->arena);
    mem_free(sample);
    return 0;
}

static const struct field wider = {.name = "t", .type = TYPE_INT64};
static const struct field only_wider = {.type = TYPE_STRUCT, .child_count = 1, .children = &wider};

/* How many changes of one byte are read without an error, and give other records. */
static size_t count_unnoticed_damage(struct memory_file *file, const struct field *wanted) {
    static const uint8_t changes[] = {0x01, 0x02, 0x80, 0xff};
    struct arena arena = {0};
    struct reading reading = {.arena = &arena, .ordering = &only_wider, .wanted = wanted};
    assert_int_equal(read_log(file, &reading), LOCHAN_OK);
    const char *intact = reading.spelled;
    if (!wanted) assert_string_equal(intact, SAMPLE_SPELLED);
    size_t unnoticed = 0;
    for (size_t i = 0; i < file->bytes.size * COUNT_OF(changes); i++) {
        uint8_t *byte = &file->bytes.data[i / COUNT_OF(changes)];
        *byte ^= changes[i % COUNT_OF(changes)];
        lochan_status status = read_log(file, &reading);
        *byte ^= changes[i % COUNT_OF(changes)];
        assert_true(status == LOCHAN_OK || status == LOCHAN_CORRUPT ||
                    status == LOCHAN_UNSUPPORTED);
        unnoticed += status == LOCHAN_OK && strcmp(reading.spelled, intact) != 0;
    }
    arena_release(&arena);
    return unnoticed;
}

static void checksums_catch_damage_at_every_byte(void **state) {
    struct sample *sample = *state;
    assert_int_equal(count_unnoticed_damage(&sample->file, NULL), 0);
    assert_int_equal(count_unnoticed_damage(&sample->file, &only_wider), 0);
}

static void damage_without_checksums_stays_in_bounds(void **state) {
    struct buffer *bytes = &((struct sample *)*state)->file.bytes;
    for (size_t at = 0; at + 4 <= bytes->size; at++)
        if (memcmp(bytes->data + at, "xxh3", 4) == 0) bytes->data[at] = '_';
    assert_true(count_unnoticed_damage(&((struct sample *)*state)->file, NULL) > 0);
    assert_true(count_unnoticed_damage(&((struct sample *)*state)->file, &only_wider) > 0);
}

static void a_file_cut_inside_a_block_is_damaged(void **state) {
    struct memory_file *file = &((struct sample *)*state)->file;
    size_t whole_prefixes = 0;
    while (--file->bytes.size) {
        struct reading reading = {0};
        lochan_status status = read_log(file, &reading);
        assert_true(status == LOCHAN_CORRUPT || (status == LOCHAN_OK && reading.count == 2));
        whole_prefixes += status == LOCHAN_OK;
    }
    assert_int_equal(whole_prefixes, 1);
}

static lochan_status write_and_read(const void *argument) {
    const struct sample *sample = argument;
    struct memory_file file = memory_file();
    struct reading all = {.ordering = &only_wider}, some = {.wanted = &only_wider};
    lochan_status status;
    TRY_OR_DONE(write_log(&file, &sample->writing, NULL));
    assert_true(bytes_equal(buffer_bytes(&file.bytes), buffer_bytes(&sample->file.bytes)));
    TRY_OR_DONE(read_log(&file, &all));
    TRY_OR_DONE(read_log(&file, &some));
    assert_int_equal(all.count + some.count, 8);
done:
    buffer_release(&file.bytes);
    return status;
}

static void each_allocation_may_fail(void **state) { literal_sweep_memory(write_and_read, *state); }

#define SAMPLE_TEST(test) cmocka_unit_test_setup_teardown(test, sample_set_up, sample_tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_that_few_writers_make),
        cmocka_unit_test(ordering_values_arrive_in_the_tables_types),
        cmocka_unit_test(deletes_take_the_wrappers_that_spark_compares),
        cmocka_unit_test(values_that_the_schema_forbids_are_refused),
        SAMPLE_TEST(checksums_catch_damage_at_every_byte),
        SAMPLE_TEST(damage_without_checksums_stays_in_bounds),
        SAMPLE_TEST(a_file_cut_inside_a_block_is_damaged),
        SAMPLE_TEST(each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
