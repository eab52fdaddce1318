/* Reading one leaf forward through a file, with one page in memory. Rows are positions in the file,
 * and no call may ask for one before those of the call before. */
#ifndef LOCHAN_FORMAT_PARQUET_READ_LEAF_READER_H
#define LOCHAN_FORMAT_PARQUET_READ_LEAF_READER_H

#include "format/parquet/read/outline.h"
#include "format/parquet/reader.h"

/* How far a leaf reader is in its chunk. */
struct chunk_progress {
    const struct parquet_row_group *group; /* NULL before the first */
    const struct parquet_chunk *chunk;
    uint64_t entries_passed;             /* in the pages walked; too few after a jump */
    uint64_t entries_continued;          /* in the last pages, if no row starts in them */
    struct parquet_page dictionary_page; /* found early, and decoded when a page needs it */
    bool has_dictionary, index_is_loaded;
    struct parquet_page_index index;
};

struct leaf_reader {
    struct parquet_reader *reader;
    size_t leaf_index;
    const struct parquet_leaf *leaf;
    struct outlines *outlines; /* its column's, to which it adds what it reads */
    struct chunk_progress in;
    struct arena index_arena;
    struct parquet_walk walk;
    struct parquet_dictionary dictionary;
    struct parquet_decoded page;
    size_t entry, value;   /* the page's next */
    uint64_t row;          /* the next to start */
    uint64_t page_end_row; /* the first that starts after the page */
    struct buffer starts, picks, flags;
};

void leaf_reader_init(struct leaf_reader *self, struct parquet_reader *reader, size_t leaf_index,
                      struct outlines *outlines);
void leaf_reader_release(struct leaf_reader *self);

/* Both add the leaf's share of the rows to `top`, its top-level column. */
lochan_status leaf_reader_read(struct leaf_reader *self, struct row_range rows, struct column *top,
                               lochan_error *err);
lochan_status leaf_reader_take(struct leaf_reader *self, const uint64_t *positions, size_t count,
                               struct column *top, lochan_error *err);

/* Shortens `rows`, but never to nothing, so that reading them adds about `bytes` at most. */
lochan_status leaf_reader_fit(struct leaf_reader *self, size_t bytes, struct row_range *rows,
                              lochan_error *err);

/* ---- Between the two files that implement this ---- */

/* Goes to the start of the row group that holds `row`. */
void leaf_reader_enter_group(struct leaf_reader *self, uint64_t row);
/* Leaves the page for a later one: at the latest, the one in which `row` starts. */
lochan_status leaf_reader_turn_page(struct leaf_reader *self, uint64_t row, lochan_error *err);
/* Whether the next page may hold more of the page's last row. */
bool leaf_reader_row_may_continue(const struct leaf_reader *self);

#endif
