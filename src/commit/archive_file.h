/* Writing one Parquet file of a timeline's history. */
#ifndef LOCHAN_COMMIT_ARCHIVE_FILE_H
#define LOCHAN_COMMIT_ARCHIVE_FILE_H

#include "table/history_file.h"
#include "table/table.h"

struct archive_file;

/* Creates the file of these times and this level beside those of `manifest`, which is borrowed.
 * For the holder of the table's lock, as an unlisted file of that name gives way. A file that is
 * never listed is left for the next archiver to remove. */
lochan_status archive_file_create(const struct table *table, const struct manifest *manifest,
                                  const char *first, const char *last, unsigned level,
                                  struct archive_file **out, lochan_error *err);
void archive_file_close(struct archive_file *file);

/* `metadata` is the completed file, and `plan` may be empty. */
lochan_status archive_file_add(struct archive_file *file, const struct instant *instant,
                               struct bytes metadata, struct bytes plan, lochan_error *err);
/* Adds every row of one of the manifest's files. */
lochan_status archive_file_add_all(struct archive_file *file, const struct history_file *from,
                                   lochan_error *err);

/* Makes the file durable. Its entry for a manifest lives until it is closed. */
lochan_status archive_file_finish(struct archive_file *file, struct history_file *out,
                                  lochan_error *err);

#endif
