#include "base/cgroup.h"

#include <linux/limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/bytes.h"

enum { LINE_BYTES = 2 * PATH_MAX };

static FILE *open_in(const char *folder, const char *name) {
    char path[PATH_MAX];
    int size = snprintf(path, sizeof path, "%s/%s", folder, name);
    return size > 0 && size < PATH_MAX ? fopen(path, "re") : NULL;
}

static bool read_line(FILE *file, char line[LINE_BYTES]) {
    if (!file || !fgets(line, LINE_BYTES, file)) return false;
    line[strcspn(line, "\n")] = 0;
    return true;
}

/* Without a limit version 2 says "max", and version 1 a number near 2^63. */
static uint64_t limit_in(const char *folder, const char *name) {
    char line[LINE_BYTES], *end = line;
    FILE *file = open_in(folder, name);
    uint64_t limit = read_line(file, line) ? strtoull(line, &end, 10) : 0;
    if (file) (void)fclose(file);
    return limit && limit < (uint64_t)1 << 62 && !*end ? limit : CGROUP_UNLIMITED;
}

static bool lists_memory(char *controllers) {
    while (controllers)
        if (strcmp(strsep(&controllers, ","), "memory") == 0) return true;
    return false;
}

/* A mount may show only a part of the hierarchy, as in a container: that from `top` down. */
static uint64_t limit_in_mount(const char *root, const char *top, const char *mount_point,
                               const char *group, const char *name) {
    size_t top_size = strcmp(top, "/") == 0 ? 0 : strlen(top);
    if (strncmp(group, top, top_size) != 0 || (group[top_size] && group[top_size] != '/'))
        return CGROUP_UNLIMITED;
    char folder[PATH_MAX];
    int size = snprintf(folder, sizeof folder, "%s%s%s", root, mount_point, group + top_size);
    if (size <= 0 || size >= PATH_MAX) return CGROUP_UNLIMITED;
    char *below = folder + strlen(root) + strlen(mount_point);
    uint64_t least = CGROUP_UNLIMITED;
    for (;;) {
        uint64_t limit = limit_in(folder, name);
        least = MIN(least, limit);
        char *slash = strrchr(below, '/');
        if (!slash) return least;
        *slash = 0;
    }
}

/* A line is: id, parent, device, top, mount point, options, tags, "-", type, source, options. */
static uint64_t limit_of_group(const char *root, const char *group, bool is_unified) {
    FILE *mounts = open_in(root, "proc/self/mountinfo");
    uint64_t least = CGROUP_UNLIMITED;
    for (char line[LINE_BYTES]; read_line(mounts, line);) {
        char *rest = line, *tail = strstr(line, " - "), *fields[5];
        if (!tail) continue;
        *tail = 0;
        tail += strlen(" - ");
        for (size_t i = 0; i < COUNT_OF(fields); i++) fields[i] = strsep(&rest, " ");
        if (!fields[4] || strcmp(strsep(&tail, " "), is_unified ? "cgroup2" : "cgroup") != 0)
            continue;
        strsep(&tail, " ");
        if (!is_unified && !lists_memory(tail)) continue;
        uint64_t limit = limit_in_mount(root, fields[3], fields[4], group,
                                        is_unified ? "memory.max" : "memory.limit_in_bytes");
        least = MIN(least, limit);
    }
    if (mounts) (void)fclose(mounts);
    return least;
}

/* A line is: hierarchy, controllers, group. That of version 2 has no controllers. */
uint64_t cgroup_memory_limit_under(const char *root) {
    FILE *groups = open_in(root, "proc/self/cgroup");
    uint64_t least = CGROUP_UNLIMITED;
    for (char line[LINE_BYTES]; read_line(groups, line);) {
        char *group = line;
        strsep(&group, ":");
        char *controllers = strsep(&group, ":");
        bool is_unified = group && !*controllers;
        if (!group || !(is_unified || lists_memory(controllers))) continue;
        uint64_t limit = limit_of_group(root, group, is_unified);
        least = MIN(least, limit);
    }
    if (groups) (void)fclose(groups);
    return least;
}

static uint64_t own_limit;

static void find_own_limit(void) { own_limit = cgroup_memory_limit_under(""); }

uint64_t cgroup_memory_limit(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_own_limit);
    return own_limit;
}
