/* Decoding Thrift's compact protocol. Failure sticks, as in a cursor, and ends every loop. */
#ifndef LOCHAN_FORMAT_PARQUET_READ_THRIFT_H
#define LOCHAN_FORMAT_PARQUET_READ_THRIFT_H

#include "base/arena.h"
#include "base/cursor.h"

struct thrift_decoder {
    struct cursor in;
    struct arena *arena; /* for thrift_read_array */
    uint8_t type;        /* of the value that comes next */
    bool no_memory;
};

struct thrift_list {
    size_t count, left;
    uint8_t type;
};

/* A decoder in front of a struct. */
struct thrift_decoder thrift_decode(struct bytes raw, struct arena *arena);

/* Moves to the next field of a struct, whose value must then be read or skipped. `id` starts as
 * THRIFT_BEFORE_FIELDS. */
#define THRIFT_BEFORE_FIELDS INT32_MIN
bool thrift_next_field(struct thrift_decoder *decoder, int32_t *id);
#define THRIFT_EACH_FIELD(decoder, id)                                                             \
    for (int32_t id = THRIFT_BEFORE_FIELDS; thrift_next_field(decoder, &(id));)

/* The count is no more than the bytes left. */
struct thrift_list thrift_read_list(struct thrift_decoder *decoder);
/* The same, with a zeroed array that has an item for each element. */
void *thrift_read_array(struct thrift_decoder *decoder, size_t item_size, struct thrift_list *list);
bool thrift_next_element(struct thrift_decoder *decoder, struct thrift_list *list);

bool thrift_read_bool(struct thrift_decoder *decoder);
int64_t thrift_read_i64(struct thrift_decoder *decoder);
int32_t thrift_read_i32(struct thrift_decoder *decoder);
/* Both fail on a negative number. */
uint64_t thrift_read_size(struct thrift_decoder *decoder);
int32_t thrift_read_count(struct thrift_decoder *decoder);
struct bytes thrift_read_binary(struct thrift_decoder *decoder);
/* The id of a union's member, whose value is skipped. */
int32_t thrift_read_tag(struct thrift_decoder *decoder);
void thrift_skip(struct thrift_decoder *decoder);

static inline void thrift_require(struct thrift_decoder *decoder, bool condition) {
    if (!condition) decoder->in.failed = true;
}

/* A set of field ids, to check that the required ones were there. */
static inline uint32_t thrift_id_bit(int32_t id) { return id > 0 && id < 32 ? 1U << id : 0; }

/* `what` names the structure in the message. */
lochan_status thrift_decoder_status(const struct thrift_decoder *decoder, const char *what,
                                    lochan_error *err);

#endif
