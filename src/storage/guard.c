#include "storage/guard.h"

#include <stdlib.h>
#include <sys/stat.h>

lochan_status guard_path(const char *path, lochan_error *err) {
    if (!*path) return LOCHAN_OK;
    for (const char *segment = path;;) {
        size_t length = strcspn(segment, "/");
        if (length <= 2 && strspn(segment, ".") == length)
            return error_set(err, LOCHAN_REFUSED, "'%s' is not a plain path inside the table",
                             path);
        if (!segment[length]) return LOCHAN_OK;
        segment += length + 1;
    }
}

/* It is not a setting, since a table must not be able to ask for it. */
bool guard_follows_links(void) {
    const char *value = getenv("LOCHAN_FOLLOW_LINKS"); // NOLINT(concurrency-mt-unsafe)
    return value && strcmp(value, "1") == 0;
}

lochan_status guard_links(char *path, size_t root_size, bool is_entered, lochan_error *err) {
    for (char *end = path + root_size; *end && end[1];) {
        end = strchrnul(end + 1, '/');
        char next = *end;
        if (!next && !is_entered) break;
        struct stat about;
        *end = '\0';
        bool exists = lstat(path, &about) == 0, is_link = exists && S_ISLNK(about.st_mode);
        if (is_link)
            error_store(err, LOCHAN_REFUSED,
                        "%s is a symbolic link, which may lead out of the table; "
                        "LOCHAN_FOLLOW_LINKS=1 trusts it",
                        path);
        *end = next;
        if (is_link) return LOCHAN_REFUSED;
        if (!exists) break; /* The call itself meets the same fault, and reports it. */
    }
    return LOCHAN_OK;
}
