/* One leaf's part of the row group that is being written. It is either carried, which means that it
 * will be copied whole from another file, or it is in memory: finished pages, then an open one.
 *
 * Pages that use the dictionary come before all that do not. Spark's vectorized reader counts on
 * that. */
#ifndef LOCHAN_FORMAT_PARQUET_WRITE_CHUNK_H
#define LOCHAN_FORMAT_PARQUET_WRITE_CHUNK_H

#include "format/parquet/write/bounds.h"
#include "format/parquet/write/compressor.h"

enum dictionary_state {
    DICTIONARY_ON_TRIAL, /* in use, until enough values have been seen to judge it */
    DICTIONARY_OPEN,
    DICTIONARY_FULL,   /* it met its limit; from here on pages do without it */
    DICTIONARY_CLOSED, /* the same, for any other reason */
};

enum delta_state { DELTA_UNTRIED, DELTA_PAYS, DELTA_DOES_NOT_PAY };

struct page_record {
    struct parquet_page_header header;
    size_t header_size;
    size_t row_count;
    struct parquet_statistics statistics;
};

struct chunk {
    const struct parquet_leaf *leaf;
    size_t leaf_index;
    const struct parquet_write_options *options; /* with no size left at 0 */

    struct parquet_reader *carried_from; /* NULL unless it is carried */
    size_t carried_row_group;

    struct buffer pages;   /* the data pages, as they will be in the file */
    struct buffer records; /* struct page_record */
    struct arena bounds;
    double shrinkage; /* a page's stored size over its weight, as last seen */
    bool ends_with_spliced_page;

    /* The open page is in `open`, or it is `run_rows` times `run_value`, which is in leaf form. */
    struct entry_list open;
    struct buffer run_value;
    size_t run_rows;

    struct dictionary dictionary;
    enum dictionary_state dictionary_state;
    size_t dictionary_limit_bytes;
    size_t trial_values, trial_repeats;
    /* The dictionary as a page. It is out of date if its header has another count. */
    struct buffer dictionary_page;
    struct page_record dictionary_record;

    enum delta_state delta_state;
    struct compression_habits habits;
};

/* ---- chunk.c: where pages begin and end ---- */

/* Empties it for the next row group. Only the first four members need to have been set. */
void chunk_reset(struct chunk *chunk);
void chunk_release(struct chunk *chunk);
/* About its size in the file. */
uint64_t chunk_size_bytes(const struct chunk *chunk);

static inline size_t chunk_page_count(const struct chunk *chunk) {
    return BUFFER_COUNT(&chunk->records, struct page_record);
}
static inline struct page_record *chunk_records(const struct chunk *chunk) {
    return BUFFER_ITEMS(&chunk->records, struct page_record);
}
static inline bool chunk_has_open_page(const struct chunk *chunk) {
    return chunk->open.end.row || chunk->run_rows;
}
static inline bool chunk_uses_dictionary(const struct chunk *chunk) {
    return chunk->dictionary_state <= DICTIONARY_OPEN;
}

/* The chunk is not carried, here and below. */
lochan_status chunk_append(struct chunk *chunk, struct workspace *work,
                           const struct parquet_input *input, size_t begin, size_t count,
                           lochan_error *err);
/* Adds the rows of a page, as one page if that is of a good size. They may refer to any dictionary.
 * `bounds` may be NULL. */
lochan_status chunk_add_rows(struct chunk *chunk, struct workspace *work,
                             const struct entries *rows, const struct bounds *bounds,
                             lochan_error *err);
/* Ends the open page, if there is one. */
lochan_status chunk_seal(struct chunk *chunk, struct workspace *work, lochan_error *err);
/* The same, unless it is so small that it should take in the rows that follow. */
lochan_status chunk_settle(struct chunk *chunk, struct workspace *work, lochan_error *err);
/* Opens the last page again if a splice left it with room. */
lochan_status chunk_reopen(struct chunk *chunk, struct workspace *work, lochan_error *err);
/* Ends the open page, and brings the dictionary page up to date or drops it. */
lochan_status chunk_finish(struct chunk *chunk, struct workspace *work, lochan_error *err);

/* ---- pages.c: what a page is made of ---- */

/* Numbers the values with the chunk's dictionary, in `work`. If that is full or does not pay, it is
 * closed and `rows` stay as they are. */
lochan_status chunk_number_rows(struct chunk *chunk, struct workspace *work, struct entries *rows,
                                lochan_error *err);
/* Adds one page. The rows refer to no dictionary, or to the chunk's while it is in use. */
lochan_status chunk_encode_page(struct chunk *chunk, struct workspace *work,
                                const struct entries *rows, const struct bounds *bounds,
                                lochan_error *err);
/* Adds a page whose every value is the first of `rows`. The dictionary is in use. */
lochan_status chunk_encode_run(struct chunk *chunk, struct workspace *work,
                               const struct entries *rows, lochan_error *err);
lochan_status chunk_encode_dictionary(struct chunk *chunk, struct workspace *work,
                                      lochan_error *err);
/* Adds a page of another file as it is. */
lochan_status chunk_copy_page(struct chunk *chunk, const struct parquet_page *page,
                              size_t row_count, size_t null_count, const struct bounds *bounds,
                              lochan_error *err);

#endif
