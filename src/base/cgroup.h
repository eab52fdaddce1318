/* The limit that Linux's control groups put on this process's memory. */
#ifndef LOCHAN_BASE_CGROUP_H
#define LOCHAN_BASE_CGROUP_H

#include <stdint.h>

#define CGROUP_UNLIMITED UINT64_MAX

/* The least limit of the process's group and of those above it, in version 1 or 2. What cannot be
 * read limits nothing. `root` goes before each path of /proc and /sys, and is "" but in tests. */
uint64_t cgroup_memory_limit_under(const char *root);

/* The same for the real root, as it was at the first call. Thread-safe. */
uint64_t cgroup_memory_limit(void);

#endif
