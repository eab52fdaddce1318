/* Parquet's Thrift structures, as far as lochan uses them. Enumerations have the format's numbers.
 * Decoded structures live in an arena and point into the bytes that they came from. */
#ifndef LOCHAN_FORMAT_PARQUET_METADATA_H
#define LOCHAN_FORMAT_PARQUET_METADATA_H

#include "base/arena.h"
#include "base/buffer.h"

enum parquet_physical {
    PARQUET_BOOLEAN,
    PARQUET_INT32,
    PARQUET_INT64,
    PARQUET_INT96,
    PARQUET_FLOAT,
    PARQUET_DOUBLE,
    PARQUET_BYTE_ARRAY,
    PARQUET_FIXED_LEN_BYTE_ARRAY
};

enum parquet_repetition { PARQUET_REQUIRED, PARQUET_OPTIONAL, PARQUET_REPEATED };

enum parquet_encoding {
    PARQUET_PLAIN = 0,
    PARQUET_PLAIN_DICTIONARY = 2,
    PARQUET_RLE = 3,
    PARQUET_BIT_PACKED = 4,
    PARQUET_DELTA_BINARY_PACKED = 5,
    PARQUET_DELTA_LENGTH_BYTE_ARRAY = 6,
    PARQUET_DELTA_BYTE_ARRAY = 7,
    PARQUET_RLE_DICTIONARY = 8,
    PARQUET_BYTE_STREAM_SPLIT = 9,
};

enum parquet_codec {
    PARQUET_UNCOMPRESSED,
    PARQUET_SNAPPY,
    PARQUET_GZIP,
    PARQUET_LZO,
    PARQUET_BROTLI,
    PARQUET_LZ4_HADOOP,
    PARQUET_ZSTD,
    PARQUET_LZ4_RAW
};

enum parquet_page_type {
    PARQUET_DATA_PAGE,
    PARQUET_INDEX_PAGE,
    PARQUET_DICTIONARY_PAGE,
    PARQUET_DATA_PAGE_V2
};

/* The field ids of the LogicalType union. */
enum parquet_logical {
    PARQUET_LOGICAL_NONE = 0,
    PARQUET_LOGICAL_STRING = 1,
    PARQUET_LOGICAL_MAP = 2,
    PARQUET_LOGICAL_LIST = 3,
    PARQUET_LOGICAL_ENUM = 4,
    PARQUET_LOGICAL_DECIMAL = 5,
    PARQUET_LOGICAL_DATE = 6,
    PARQUET_LOGICAL_TIME = 7,
    PARQUET_LOGICAL_TIMESTAMP = 8,
    PARQUET_LOGICAL_INTEGER = 10,
    PARQUET_LOGICAL_UNKNOWN = 11,
    PARQUET_LOGICAL_JSON = 12,
    PARQUET_LOGICAL_BSON = 13,
    PARQUET_LOGICAL_UUID = 14,
    PARQUET_LOGICAL_FLOAT16 = 15,
};

/* An optional number that the file leaves out. */
#define PARQUET_ABSENT (-1)

/* One node of the schema, which is stored depth first. */
struct parquet_element {
    struct bytes name;
    int32_t physical; /* PARQUET_ABSENT for a group */
    int32_t type_length;
    enum parquet_repetition repetition;
    int32_t child_count;
    int32_t converted_type; /* or PARQUET_ABSENT */
    enum parquet_logical logical;
    int32_t precision, scale;
    int32_t time_unit; /* the TimeUnit union's field id: 1 ms, 2 us, 3 ns */
    bool adjusted_to_utc;
    int8_t integer_bits;
    bool integer_signed;
};

struct parquet_statistics {
    bool has_bounds;
    /* From the old `min` and `max` fields, whose order is always signed. */
    bool legacy_bounds;
    struct bytes min, max;
    int64_t null_count; /* or PARQUET_ABSENT */
    bool null_page;     /* in a ColumnIndex: the page holds no value */
};

/* A range of the file; size 0 means none. */
struct parquet_extent {
    uint64_t offset, size;
};

struct parquet_page_count {
    enum parquet_page_type page_type;
    enum parquet_encoding encoding;
    int32_t count;
};

struct parquet_chunk {
    enum parquet_physical physical;
    enum parquet_codec codec;
    uint32_t encodings; /* bit n for encoding n */
    size_t path_length;
    const struct bytes *path;
    int64_t value_count;
    int64_t uncompressed_bytes;
    struct parquet_extent pages; /* all of them, from the dictionary page if there is one */
    /* Above pages.offset if there is a dictionary page, but some writers point it at that page. */
    uint64_t data_page_offset;
    bool always_compressed; /* derived: the writer's version 2 pages wrongly deny it */
    struct parquet_statistics statistics;
    size_t page_count_length; /* encoding_stats; 0 if absent */
    const struct parquet_page_count *page_counts;
    struct parquet_extent column_index, offset_index;
};

struct parquet_row_group {
    uint64_t first_row; /* derived */
    uint64_t row_count;
    struct parquet_chunk *chunks; /* one for each leaf */
};

static inline uint64_t row_group_end(const struct parquet_row_group *group) {
    return group->first_row + group->row_count;
}

struct parquet_key_value {
    struct bytes key, value;
};

struct parquet_footer {
    size_t element_count;
    struct parquet_element *elements;
    size_t leaf_count; /* derived */
    uint64_t row_count;
    size_t row_group_count;
    struct parquet_row_group *row_groups;
    size_t key_value_count;
    const struct parquet_key_value *key_values;
    struct bytes created_by;
    bool has_column_orders;
    /* For each leaf, whether its statistics follow the order of its type; NULL without orders. */
    const bool *type_ordered;
};

struct parquet_page_header {
    enum parquet_page_type type;
    int32_t uncompressed_bytes, compressed_bytes;
    bool has_crc;
    uint32_t crc;
    int32_t value_count; /* levels, so nulls too */
    enum parquet_encoding encoding;
    enum parquet_encoding definition_encoding, repetition_encoding;    /* version 1 */
    int32_t null_count, row_count, definition_bytes, repetition_bytes; /* version 2 */
    bool is_compressed;                                                /* version 2 */
};

/* One entry of an OffsetIndex. The extent includes the page's header. */
struct parquet_page_location {
    struct parquet_extent extent;
    uint64_t first_row; /* in the row group */
};

/* Both page indexes of a chunk: an entry for each data page. */
struct parquet_page_index {
    size_t page_count; /* 0 without an OffsetIndex */
    struct parquet_page_location *locations;
    struct parquet_statistics
        *statistics; /* NULL without a ColumnIndex; a null page has no bounds */
};

lochan_status parquet_decode_footer(struct bytes raw, struct arena *arena,
                                    struct parquet_footer *out, lochan_error *err);
/* Whether `created_by` names this program, in a release before major.minor.patch or in none. */
bool parquet_written_before(const struct parquet_footer *footer, const char *program, int major,
                            int minor, int patch);
/* Sets `size` to the header's length. */
lochan_status parquet_decode_page_header(struct bytes raw, struct parquet_page_header *out,
                                         size_t *size, lochan_error *err);

#endif
