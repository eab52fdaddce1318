/* Folders named after a time, as Hudi's timestamp key generator names them. */
#ifndef LOCHAN_TABLE_TIME_FOLDER_H
#define LOCHAN_TABLE_TIME_FOLDER_H

#include "column/column.h"
#include "table/table.h"

struct time_folder;

/* From the table's hoodie.keygen.timebased.* properties. The result lives in `arena`. */
lochan_status time_folder_open(const struct table *table, struct arena *arena,
                               const struct time_folder **out, lochan_error *err);

/* Refuses a column that those properties cannot apply to. */
lochan_status time_folder_check(const struct time_folder *folder, const struct field *field,
                                lochan_error *err);

/* Appends the folder of one value, which may be null. */
lochan_status time_folder_append(const struct time_folder *folder, const struct column *column,
                                 size_t row, struct buffer *out, lochan_error *err);

#endif
