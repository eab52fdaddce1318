/* A partition is a folder with Hudi's marker file in it. Readers do not look below one. */
#ifndef LOCHAN_TABLE_PARTITION_H
#define LOCHAN_TABLE_PARTITION_H

#include "table/table.h"

#define PARTITION_MARKER ".hoodie_partition_metadata"

bool partition_is_marker(const char *name);
lochan_status partition_exists(struct storage *storage, const char *partition, bool *exists,
                               lochan_error *err);

/* Appends a `const char *` for each partition below `folder`. */
lochan_status partition_find_all(struct storage *storage, const char *folder, struct arena *arena,
                                 struct buffer *paths, lochan_error *err);

/* For the holder of the table's lock. Refuses a partition above or below another, because one of
 * them would be hidden. Durable after storage_sync. */
lochan_status partition_create(struct storage *storage, const char *partition, const char *instant,
                               lochan_error *err);
lochan_status partitions_create(struct storage *storage, struct name_list partitions,
                                const char *instant, lochan_error *err);

/* For the holder of the lock while no other write is pending. */
lochan_status partition_remove_if_empty(struct storage *storage, const char *partition,
                                        lochan_error *err);

#endif
