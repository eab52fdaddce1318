/* The guard that keeps a table's I/O inside its folder, whatever its files say. storage.c passes
 * every path through guard_path, and the local disk then through guard_links. */
#ifndef LOCHAN_STORAGE_GUARD_H
#define LOCHAN_STORAGE_GUARD_H

#include "base/bytes.h"
#include "base/error.h"

/* Refuses a path with an empty, `.` or `..` segment, and so any absolute path or URL. */
lochan_status guard_path(const char *path, lochan_error *err);

/* Whether the user has turned the check of links off. */
bool guard_follows_links(void);

/* Refuses an absolute path that passes through a symbolic link after its first `root_size` bytes,
 * or with `is_entered` ends in one. `path` is changed during the call. */
lochan_status guard_links(char *path, size_t root_size, bool is_entered, lochan_error *err);

#endif
