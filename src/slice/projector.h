/* Bringing stored rows, of a base file or a log block and of any age, to some of the table's
 * columns as they are now. */
#ifndef LOCHAN_SLICE_PROJECTOR_H
#define LOCHAN_SLICE_PROJECTOR_H

#include "format/parquet/reader.h"
#include "slice/slice_source.h"

/* It must stay where it was set up. */
struct projector {
    struct arena arena;
    const struct field *whole;
    struct field schema; /* the chosen columns */
    struct field read;   /* those, and then the others that the record key is computed from */
    size_t *columns;     /* for each child of `read`, its index in `whole` */
    /* NULL unless the record key is chosen and the table does not store it. */
    struct keygen *keygen;
    struct batch conformed;
};

/* A column that is listed twice is chosen once. Releasing is safe after a failure, and on a zeroed
 * projector. */
lochan_status projector_init(struct projector *projector, const struct slice_source *source,
                             const size_t *columns, size_t count, lochan_error *err);
void projector_release(struct projector *projector);

/* Where a column of the source's schema is in `read`, or FIELD_ABSENT. */
size_t projector_find(const struct projector *projector, size_t column);

/* Sets `sources[i]` to the file's column for child i of `read`, or FIELD_ABSENT. */
lochan_status projector_sources(const struct projector *projector,
                                const struct parquet_reader *base, size_t *sources,
                                lochan_error *err);

/* Replaces the rows of `out` with those at strictly ascending positions. */
lochan_status projector_take(struct projector *projector, struct parquet_reader *base,
                             const uint64_t *positions, size_t count, struct batch *out,
                             lochan_error *err);

/* A source read through a projector. Closing is safe after a failure, and when it is zeroed. */
struct projected_rows {
    struct projector *projector;
    struct row_cursor cursor;
    struct batch stored;
};

/* Moves `source`. */
lochan_status projected_rows_open(struct projected_rows *rows, struct projector *projector,
                                  struct row_source *source, lochan_error *err);
/* Borrows `base`. `ranges` holds struct row_range, at least one, or is NULL for all rows. */
lochan_status projected_rows_of_base(struct projected_rows *rows, struct projector *projector,
                                     struct parquet_reader *base, const struct buffer *ranges,
                                     lochan_error *err);
/* As row_cursor_next. */
lochan_status projected_rows_next(struct projected_rows *rows, struct batch *out,
                                  lochan_error *err);
void projected_rows_close(struct projected_rows *rows);

#endif
