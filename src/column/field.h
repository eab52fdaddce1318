/* Types and schemas. These are the types that a Hudi table can hold; readers map the rest onto
 * them or refuse. A schema is a field of TYPE_STRUCT. Fields live in an arena and do not change. */
#ifndef LOCHAN_COLUMN_FIELD_H
#define LOCHAN_COLUMN_FIELD_H

#include "base/arena.h"
#include "base/buffer.h"

enum type {
    TYPE_NULL, /* input whose values are all null; never stored */
    TYPE_BOOL,
    TYPE_INT32,
    TYPE_INT64,
    TYPE_FLOAT,
    TYPE_DOUBLE,
    TYPE_DECIMAL,
    TYPE_DATE,
    TYPE_TIMESTAMP,
    TYPE_STRING,
    TYPE_BINARY,
    TYPE_STRUCT,
    TYPE_LIST, /* one child: the element */
    TYPE_MAP,  /* two children: the key, never null, and the value */
};

enum time_unit { UNIT_MICROS, UNIT_MILLIS, UNIT_NANOS };

struct field {
    const char *name;
    enum type type;
    bool nullable;
    uint8_t precision, scale; /* decimal */
    enum time_unit unit;      /* timestamp */
    bool local;               /* timestamp: a reading of a wall clock, not an instant */
    /* The size of the Avro `fixed` that a table declares for a decimal or binary. 0 means the least
     * size that holds a decimal's precision, and binary of any length. */
    uint32_t fixed_bytes;
    /* A decimal that a table declares as Avro `bytes`. */
    bool unsized;
    size_t child_count;
    const struct field *children;
};

#define FIELD_ABSENT SIZE_MAX

static inline bool type_is_nested(enum type type) { return type >= TYPE_STRUCT; }
static inline bool type_is_number(enum type type) {
    return type >= TYPE_INT32 && type <= TYPE_DECIMAL;
}
static inline bool type_is_real(enum type type) {
    return type == TYPE_FLOAT || type == TYPE_DOUBLE;
}
static inline bool type_is_time(enum type type) {
    return type == TYPE_DATE || type == TYPE_TIMESTAMP;
}
static inline bool type_is_bytes(enum type type) {
    return type == TYPE_STRING || type == TYPE_BINARY;
}

/* Bytes a value in a column, or 0 if the type has no fixed width. */
static inline size_t type_width(enum type type) {
    switch (type) {
    case TYPE_BOOL: return 1;
    case TYPE_INT32:
    case TYPE_FLOAT:
    case TYPE_DATE: return 4;
    case TYPE_INT64:
    case TYPE_DOUBLE:
    case TYPE_TIMESTAMP: return 8;
    case TYPE_DECIMAL: return 16;
    default: return 0;
    }
}

static inline int64_t time_unit_per_second(enum time_unit unit) {
    return unit == UNIT_MILLIS ? 1000 : unit == UNIT_MICROS ? 1000000 : 1000000000;
}

/* The time from one value of a date or timestamp to the next. */
int64_t field_tick_nanoseconds(const struct field *field);

/* The bytes of a decimal stored with a fixed size. */
uint32_t field_decimal_bytes(const struct field *field);

/* Whether values of `a` are values of `b` as they stand: the same type, and below the top the same
 * nullability and struct member names. */
bool field_same_type(const struct field *a, const struct field *b);

/* A deep copy. */
lochan_status field_copy(const struct field *from, struct arena *arena, struct field *to,
                         lochan_error *err);

/* The index of the child with exactly this name, or FIELD_ABSENT. */
size_t field_find(const struct field *parent, const char *name);
/* The same, else the one child whose name differs only in letter case or by field_avro_name. */
size_t field_match(const struct field *parent, const char *name);
/* `name` as Avro allows it: each other character becomes `_`, and `_` goes before a first digit. */
void field_avro_name(const char *name, struct buffer *out);

/* Such as "int64", "decimal(10,2)" or "list<struct<a: string>>". */
void field_append_type(const struct field *field, struct buffer *out);

struct type_name {
    char text[96];
};

/* The same for a message, cut to fit: `field_type_name(field).text`. */
struct type_name field_type_name(const struct field *field);

#endif
