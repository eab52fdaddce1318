/* The records of delete blocks. They are one Avro array, without lengths, so a record is first
 * passed over to learn whether all of it is loaded. */
#include <inttypes.h>

#include "column/cast_scalar.h"
#include "format/avro/datum.h"
#include "format/log/content.h"

enum { GROUP_ROWS = 256 };

#define WRAPPED(avro_kind, ...)                                                                    \
    { .kind = (avro_kind), .field = &(const struct field){.name = "value", .type = __VA_ARGS__}, }

static const struct avro_plan wrappers[] = {
    [WRAPPER_BOOLEAN] = WRAPPED(AVRO_BOOLEAN, TYPE_BOOL),
    [WRAPPER_INT] = WRAPPED(AVRO_INT, TYPE_INT32),
    [WRAPPER_LONG] = WRAPPED(AVRO_LONG, TYPE_INT64),
    [WRAPPER_FLOAT] = WRAPPED(AVRO_FLOAT, TYPE_FLOAT),
    [WRAPPER_DOUBLE] = WRAPPED(AVRO_DOUBLE, TYPE_DOUBLE),
    [WRAPPER_BYTES] = WRAPPED(AVRO_BYTES, TYPE_BINARY),
    [WRAPPER_STRING] = WRAPPED(AVRO_STRING, TYPE_STRING),
    [WRAPPER_DATE] = WRAPPED(AVRO_INT, TYPE_DATE),
    [WRAPPER_DECIMAL] = WRAPPED(AVRO_BYTES, TYPE_DECIMAL, .precision = 30, .scale = 15),
    [WRAPPER_TIME] = WRAPPED(AVRO_LONG, TYPE_INT64),
    [WRAPPER_TIMESTAMP] = WRAPPED(AVRO_LONG, TYPE_TIMESTAMP, .unit = UNIT_MICROS),
};

/* An ordering value, not yet decoded. No plan means that there is none. */
struct wrapped {
    const struct avro_plan *plan;
    struct cursor bytes;
};

struct delete_record {
    bool is_end; /* of the array, in place of a record */
    uint64_t items_after;
    struct bytes key;
    bool is_ordered;
    size_t value_count; /* `values` has the first ordering_count of them */
};

struct deletes {
    struct log_content content;
    struct field schema;
    size_t ordering_count;
    struct wrapped *values;
    uint64_t items_left; /* in the array's current block */
};

/* Whether a union of null and one type has a value. */
static bool take_presence(struct cursor *cursor) {
    uint8_t tag = cursor_byte(cursor);
    if (tag != 0 && tag != 2) cursor->failed = true;
    return tag == 2;
}

static void take_value(struct deletes *deletes, struct cursor *cursor, uint64_t branch,
                       struct delete_record *record) {
    if (branch >= COUNT_OF(wrappers)) cursor->failed = true;
    if (cursor->failed) return;
    struct wrapped value = {branch == WRAPPER_NULL ? NULL : &wrappers[branch], *cursor};
    if (value.plan) avro_skip_values(value.plan, cursor, 1);
    /* Hudi writes the int 0 for "no ordering value", whatever the column's type. Among several
     * values it is a true 0 if the column holds ints. */
    size_t index = record->value_count++;
    bool is_zero = branch == WRAPPER_INT && value.bytes.at[0] == 0;
    record->is_ordered |= value.plan && !is_zero;
    if (index >= deletes->ordering_count) return;
    enum type type = deletes->schema.children[1 + index].type;
    if (is_zero && type != TYPE_INT32 && type != TYPE_DATE) value.plan = NULL;
    deletes->values[index] = value;
}

static void take_ordering(struct deletes *deletes, struct cursor *cursor,
                          struct delete_record *record) {
    uint64_t branch = (uint64_t)cursor_zigzag(cursor);
    if (branch != WRAPPER_ARRAY) {
        take_value(deletes, cursor, branch, record);
        return;
    }
    if (!take_presence(cursor)) return;
    for (uint64_t items; (items = avro_take_block_count(cursor)) != 0;) {
        record->is_ordered = true;
        for (; items && !cursor->failed; items--) {
            branch = (uint64_t)cursor_zigzag(cursor);
            take_value(deletes, cursor, branch == WRAPPER_ARRAY ? WRAPPER_DATE : branch, record);
        }
    }
}

static struct delete_record parse_record(struct deletes *deletes, struct cursor *cursor) {
    uint64_t items = deletes->items_left ? deletes->items_left : avro_take_block_count(cursor);
    if (items == 0) return (struct delete_record){.is_end = true};
    struct delete_record record = {.items_after = items - 1};
    if (!take_presence(cursor)) cursor->failed = true;
    record.key = avro_take_bytes(cursor);
    if (take_presence(cursor)) (void)avro_take_bytes(cursor); /* the partition path */
    take_ordering(deletes, cursor, &record);
    return record;
}

static lochan_status take_record(struct deletes *deletes, struct delete_record *out,
                                 lochan_error *err) {
    struct log_content *content = &deletes->content;
    for (;;) {
        struct cursor rest = content->unread;
        *out = parse_record(deletes, &rest);
        if (!rest.failed) {
            content->unread = rest;
            deletes->items_left = out->items_after;
            return LOCHAN_OK;
        }
        if (!content->unloaded_bytes) return error_set(err, LOCHAN_CORRUPT, "it is damaged");
        size_t held = content->unread.left;
        TRY(log_content_load(content, held + MIN(held + 1, content->unloaded_bytes), err));
    }
}

/* Spark holds a date as an int and a timestamp as a long, and writes them so. */
static bool reads_as_it_stands(const struct field *from, const struct field *to) {
    return field_same_type(from, to) || (from->type == TYPE_INT32 && to->type == TYPE_DATE) ||
           (from->type == TYPE_INT64 && to->type == TYPE_TIMESTAMP) ||
           (type_is_bytes(from->type) && type_is_bytes(to->type));
}

static lochan_status convert_value(struct wrapped *value, struct column *out, lochan_error *err) {
    struct field type = *value->plan->field;
    type.local = out->field->local;
    struct column stored;
    size_t bad_row;
    lochan_status status;
    TRY_OR_DONE(column_init(&stored, &type, err));
    avro_read_values(value->plan, &value->bytes, 1, &stored);
    TRY_OR_DONE(column_status(&stored, err));
    if (!value->bytes.failed) status = cast_scalars(&stored, out, CONFORM_STORED, &bad_row, err);
done:
    column_release(&stored);
    return status == LOCHAN_REFUSED ? LOCHAN_UNSUPPORTED : status;
}

static lochan_status append_value(struct wrapped *value, struct column *out, lochan_error *err) {
    if (reads_as_it_stands(value->plan->field, out->field))
        avro_read_values(value->plan, &value->bytes, 1, out);
    else
        TRY(error_wrap(err, convert_value(value, out, err), "ordering column %s",
                       out->field->name));
    return value->bytes.failed ? error_set(err, LOCHAN_CORRUPT, "it is damaged") : LOCHAN_OK;
}

static lochan_status decode_record(struct deletes *deletes, struct batch *out, lochan_error *err) {
    struct delete_record record;
    TRY(take_record(deletes, &record, err));
    deletes->content.finished = record.is_end;
    if (record.is_end) return LOCHAN_OK;
    size_t count = deletes->ordering_count;
    if (count && record.is_ordered && record.value_count != count)
        return error_set(err, LOCHAN_UNSUPPORTED, "it has %zu ordering values, and the table %zu",
                         record.value_count, count);
    column_append_bytes(&out->columns[0], record.key);
    for (size_t i = 0; i < count; i++) {
        if (record.is_ordered && deletes->values[i].plan)
            TRY(append_value(&deletes->values[i], &out->columns[1 + i], err));
        else
            column_append_nulls(&out->columns[1 + i], 1);
    }
    out->row_count++;
    return LOCHAN_OK;
}

static lochan_status decode_group(struct log_content *content, struct batch *out,
                                  lochan_error *err) {
    for (size_t i = 0; i < GROUP_ROWS && !content->finished; i++) {
        lochan_status status = decode_record((struct deletes *)content, out, err);
        if (status != LOCHAN_OK)
            return error_wrap(err, status, "delete %" PRIu64, content->rows_read + i + 1);
    }
    return LOCHAN_OK;
}

static lochan_status open_deletes(struct log_reader *reader, const struct log_block *block,
                                  const struct field *ordering, struct log_content **out,
                                  lochan_error *err) {
    uint32_t size;
    /* Earlier versions hold serialized Java objects. */
    TRY(log_content_open(reader, block, sizeof(struct deletes), LOG_CONTENT_VERSION, &size, out,
                         err));
    struct log_content *content = *out;
    struct deletes *deletes = (struct deletes *)content;
    if (size != content->unread.left + content->unloaded_bytes)
        return error_set(err, LOCHAN_CORRUPT, "the list of deletes does not fill the block");
    size_t count = deletes->ordering_count = ordering ? ordering->child_count : 0;
    struct field *fields = arena_alloc(&content->arena, 1 + count, sizeof *fields);
    deletes->values = arena_alloc(&content->arena, count, sizeof *deletes->values);
    if (!fields || !deletes->values) return error_no_memory(err);
    fields[0] = (struct field){.name = "_hoodie_record_key", .type = TYPE_STRING};
    for (size_t i = 0; i < count; i++) {
        TRY(field_copy(&ordering->children[i], &content->arena, &fields[1 + i], err));
        fields[1 + i].nullable = true;
    }
    deletes->schema = (struct field){
        .name = "deletes", .type = TYPE_STRUCT, .child_count = 1 + count, .children = fields};
    content->source.schema = &deletes->schema;
    content->decode = decode_group;
    return LOCHAN_OK;
}

lochan_status log_block_deletes(struct log_reader *reader, const struct log_block *block,
                                const struct field *ordering, struct row_source **out,
                                lochan_error *err) {
    struct log_content *content = NULL;
    lochan_status status = block->type == LOG_BLOCK_DELETE
                               ? open_deletes(reader, block, ordering, &content, err)
                               : log_content_refuse(block, "deletes", err);
    return log_content_deliver(reader, block, content, status, out, err);
}
