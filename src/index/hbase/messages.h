/* The rows of the HBase table, as the REST gateway's Protocol Buffers messages carry them. */
#ifndef LOCHAN_INDEX_HBASE_MESSAGES_H
#define LOCHAN_INDEX_HBASE_MESSAGES_H

#include "base/buffer.h"

#define HBASE_FAMILY "_s"

enum hbase_column {
    /* An entry, as Hudi lays it out under the record key */
    HBASE_COMMIT,
    HBASE_FILE_ID,
    HBASE_PARTITION,
    /* The control row: see control.h */
    HBASE_OWNER,
    HBASE_STEP,
    HBASE_POSITION,
    HBASE_COLUMN_COUNT
};

struct hbase_cell {
    struct bytes value; /* `data` is NULL where the row has no such cell */
    int64_t stamp;      /* HBase's timestamp; in a put, 0 lets the server choose it */
};

struct hbase_row {
    struct bytes key;
    struct hbase_cell cells[HBASE_COLUMN_COUNT];
};

/* The row is lent for the call. */
typedef lochan_status (*hbase_visitor)(void *argument, const struct hbase_row *row,
                                       lochan_error *err);

/* Adds a row to a CellSet message. */
void hbase_append_row(struct buffer *cell_set, const struct hbase_row *row);
/* Passes over cells of other columns. */
lochan_status hbase_visit_rows(struct bytes cell_set, hbase_visitor visit, void *argument,
                               lochan_error *err);

/* A Scanner message for up to `cell_count` cells, from the row `start` on, of the columns from
 * HBASE_COMMIT to `last`. */
void hbase_append_scanner(struct buffer *out, struct bytes start, enum hbase_column last,
                          size_t cell_count);

bool hbase_has_family(struct bytes table_schema);

#endif
