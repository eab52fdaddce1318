/* Letting the winners of a batch compete with what one file slice holds for their keys. */
#ifndef LOCHAN_WRITE_COMPETE_H
#define LOCHAN_WRITE_COMPETE_H

#include "write/plan.h"
#include "write/precombine.h"

/* A winner meets a base row or, in a slice with logs, all that the slice holds for its key. */
struct meeting {
    uint64_t position; /* of a base row with the key, or NO_POSITION */
    uint32_t key;
    uint32_t live_rows; /* 0 if a log has deleted the key */
    bool wins;
    /* Hudi's merge, too, would let it win as a log record with its ordering value. */
    bool wins_in_log;
    bool is_repeated; /* the base file has the key more than once */
};

struct contest {
    const struct table *table;
    const struct write_shape *shape;
    const struct winners *winners;
};

/* `matches` are the index's for the slice. Appends to `meetings`: by position, unless the slice has
 * logs. */
lochan_status compete(const struct contest *contest, const struct file_slice *slice,
                      const struct buffer *matches, struct buffer *meetings, lochan_error *err);

#endif
