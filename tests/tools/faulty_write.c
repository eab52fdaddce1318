/* Runs one write through the public API, with a fault at one of the system calls that change the
 * disk. It defines those calls itself, so the library's own code runs unchanged.
 *
 *   faulty_write FAULT WHEN upsert|insert|overwrite|delete TABLE FILE [OPTION=VALUE...]
 *   faulty_write FAULT WHEN delete-where TABLE CONDITION [OPTION=VALUE...]
 *   faulty_write FAULT WHEN compact|cluster|reindex|check TABLE - [OPTION=VALUE...]
 *   faulty_write FAULT WHEN clean|savepoint|restore|rollback TABLE INSTANT [OPTION=VALUE...]
 *
 * WHEN is the number of a call, from 1, or a pattern such as "rename *.commit". FAULT is
 *   none   nothing
 *   kill   SIGKILL before the call
 *   stop   SIGSTOP before the call
 *   dare   the same, and the commit is not checked for conflicts
 *   lag    the clock steps back by two seconds at the call
 *   rewind the same by an hour
 *   fail   the call fails
 *   break  the call and all later ones fail
 *   land   the call takes effect, and is reported to have failed
 *   starve every allocation after the call fails
 *   record nothing, but WHEN is a folder that gets what tests/e2e/power_cut.py replays
 * Opening a file that exists counts as a call only if the pattern starts with "open ".
 * Each call is printed as "NAME PATH". The exit status is the lochan_status. */
#undef _FORTIFY_SOURCE

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/system.h"
#include "commit/conflict.h"

static const char *fault = "none", *when = "";
static _Atomic long calls;
static _Atomic bool has_struck;
static _Thread_local bool must_lie;
static int journal = -1;

/* Returns whether the call may go ahead. */
static bool step(const char *name, const char *path) {
    char line[PATH_MAX + 32];
    (void)snprintf(line, sizeof line, "%s %s", name, path);
    bool is_due = ++calls == strtol(when, NULL, 10) || fnmatch(when, line, 0) == 0;
    bool strikes = has_struck ? strcmp(fault, "break") == 0 : is_due;
    if (strikes) has_struck = true;
    if (strikes && strcmp(fault, "kill") == 0) (void)raise(SIGKILL);
    if (strikes && (strcmp(fault, "stop") == 0 || strcmp(fault, "dare") == 0)) (void)raise(SIGSTOP);
    (void)puts(line);
    must_lie = strikes && strcmp(fault, "land") == 0;
    if (!strikes || (strcmp(fault, "fail") != 0 && strcmp(fault, "break") != 0)) return true;
    errno = EIO;
    return false;
}

/* What a call that went ahead returns. */
static long outcome(long result) {
    if (!must_lie) return result;
    must_lie = false;
    errno = EIO;
    return -1;
}

/* The same for a call that the journal lists. */
static int recorded(long result, const char *name, const char *path, const char *other) {
    if (journal >= 0 && result >= 0) (void)dprintf(journal, "%s\t%s\t%s\n", name, path, other);
    return (int)outcome(result);
}

static int create(const char *path, int flags, unsigned mode) {
    return (int)syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}

static void copy_if_file(const char *path, const char *copy) {
    int from = create(path, O_RDONLY, 0), to = create(copy, O_WRONLY | O_CREAT, 0666);
    while (sendfile(to, from, NULL, 1 << 30) > 0) continue;
    close(from);
    close(to);
}

static bool may_allocate(size_t size) {
    (void)size;
    return !has_struck;
}

static bool find_path(int descriptor, char path[PATH_MAX]) {
    char link[64];
    (void)snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    ssize_t size = readlink(link, path, PATH_MAX - 1);
    if (size > 0) path[size] = '\0';
    return size > 0;
}

static bool step_on(const char *name, int descriptor) {
    char path[PATH_MAX];
    return find_path(descriptor, path) && step(name, path);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
int open(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    unsigned mode = flags & O_CREAT ? va_arg(rest, unsigned) : 0;
    va_end(rest);
    if ((flags & O_CREAT) && !step("create", path)) return -1;
    if (!(flags & O_CREAT) && strncmp(when, "open ", 5) == 0 && !step("open", path)) return -1;
    int descriptor = create(path, flags, mode);
    return flags & O_CREAT ? recorded(descriptor, "create", path, "") : descriptor;
}

int mkdir(const char *path, mode_t mode) {
    if (!step("mkdir", path)) return -1;
    return recorded(syscall(SYS_mkdirat, AT_FDCWD, path, mode), "mkdir", path, "");
}

/* Only what can succeed is a step. */
static int remove_name(const char *path, int flags) {
    struct stat about;
    bool is_step = lstat(path, &about) == 0 && S_ISDIR(about.st_mode) == (flags == AT_REMOVEDIR);
    if (is_step && !step("remove", path)) return -1;
    return recorded(syscall(SYS_unlinkat, AT_FDCWD, path, flags), "remove", path, "");
}

int unlink(const char *path) { return remove_name(path, 0); }
int rmdir(const char *path) { return remove_name(path, AT_REMOVEDIR); }

int renameat2(int from_folder, const char *from, int to_folder, const char *to, unsigned flags) {
    if (!step("rename", to)) return -1;
    long result = syscall(SYS_renameat2, from_folder, from, to_folder, to, flags);
    return recorded(result, "rename", to, from);
}

int rename(const char *from, const char *to) { return renameat2(AT_FDCWD, from, AT_FDCWD, to, 0); }

ssize_t pwrite(int descriptor, const void *data, size_t size, off_t offset) {
    if (!step_on("write", descriptor)) return -1;
    return outcome(syscall(SYS_pwrite64, descriptor, data, size, offset));
}

ssize_t copy_file_range(int from, off_t *from_offset, int to, off_t *to_offset, size_t size,
                        unsigned flags) {
    if (!step_on("write", to)) return -1;
    return outcome(syscall(SYS_copy_file_range, from, from_offset, to, to_offset, size, flags));
}

/* The order of syncs is what matters here, and a process that is killed loses nothing without them.
 */
int fsync(int descriptor) {
    static _Atomic long copies;
    char path[PATH_MAX], copy[PATH_MAX];
    if (!find_path(descriptor, path) || !step("sync", path)) return -1;
    (void)snprintf(copy, sizeof copy, "%s/%ld", when, ++copies);
    if (journal >= 0) copy_if_file(path, copy);
    return recorded(0, "sync", path, copy);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

/* The linker sends the library's calls of these two here; see cmake/Programs.cmake. */
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
__typeof__(conflict_check) __real_conflict_check, __wrap_conflict_check;
__typeof__(system_clock_ms) __real_system_clock_ms, __wrap_system_clock_ms;

lochan_status __wrap_conflict_check(const struct locked_table *locked, const char *time,
                                    const struct commit_metadata *metadata,
                                    const struct read_set *reads, bool *shares_groups,
                                    lochan_error *err) {
    if (strcmp(fault, "dare") == 0) return LOCHAN_OK;
    return __real_conflict_check(locked, time, metadata, reads, shares_groups, err);
}

int64_t __wrap_system_clock_ms(void) {
    int64_t back_ms = strcmp(fault, "lag") == 0 ? 2000 : strcmp(fault, "rewind") == 0 ? 3600000 : 0;
    return __real_system_clock_ms() - (has_struck ? back_ms : 0);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static void print_warning(void *user, const char *message) {
    (void)user;
    (void)fprintf(stderr, "warning: %s\n", message);
}

static lochan_status set_options(char **settings, lochan_options *options, lochan_error *err) {
    lochan_options_on_warning(options, print_warning, NULL);
    TRY(lochan_options_set(options, "threads", "1", err));
    for (; *settings; settings++) {
        char *equals = strchr(*settings, '=');
        if (!equals) return error_set(err, LOCHAN_USAGE, "%s is not OPTION=VALUE", *settings);
        *equals = '\0';
        TRY(lochan_options_set(options, *settings, equals + 1, err));
    }
    return LOCHAN_OK;
}

int main(int count, char **arguments) {
    if (count < 6) return LOCHAN_USAGE;
    fault = arguments[1];
    when = arguments[2];
    const char *name = arguments[3];
    lochan_status (*operation)(lochan_table *, lochan_input *, const lochan_options *,
                               lochan_report **, lochan_error *) = lochan_upsert;
    if (strcmp(name, "insert") == 0) operation = lochan_insert;
    if (strcmp(name, "overwrite") == 0) operation = lochan_overwrite;
    if (strcmp(name, "delete") == 0) operation = lochan_delete;
    if (strcmp(fault, "starve") == 0) mem_set_gate(may_allocate);
    if (strcmp(fault, "record") == 0) {
        char path[PATH_MAX];
        (void)snprintf(path, sizeof path, "%s/journal", when);
        journal = create(path, O_WRONLY | O_CREAT | O_APPEND, 0666);
    }
    (void)setvbuf(stdout, NULL, _IOLBF, 0);

    lochan_error error, *err = &error;
    lochan_table *table = NULL;
    lochan_input *input = NULL;
    lochan_options *options = NULL;
    lochan_status status;
    TRY_OR_DONE(lochan_options_new(&options, err));
    TRY_OR_DONE(set_options(arguments + 6, options, err));
    TRY_OR_DONE(lochan_input_new(&input, err));
    TRY_OR_DONE(lochan_input_add_file(input, arguments[5], err));
    TRY_OR_DONE(lochan_table_open(arguments[4], &table, err));
    if (strcmp(name, "compact") == 0)
        status = lochan_compact(table, options, NULL, err);
    else if (strcmp(name, "delete-where") == 0)
        status = lochan_delete_where(table, arguments[5], options, NULL, err);
    else if (strcmp(name, "cluster") == 0)
        status = lochan_cluster(table, options, NULL, err);
    else if (strcmp(name, "reindex") == 0)
        status = lochan_reindex(table, options, NULL, err);
    else if (strcmp(name, "check") == 0)
        status = lochan_check(table, options, NULL, err);
    else if (strcmp(name, "clean") == 0)
        status = lochan_clean(table, options, NULL, err);
    else if (strcmp(name, "savepoint") == 0)
        status = lochan_savepoint(table, arguments[5], options, NULL, err);
    else if (strcmp(name, "restore") == 0)
        status = lochan_restore(table, arguments[5], options, NULL, err);
    else if (strcmp(name, "rollback") == 0)
        status = lochan_rollback(table, arguments[5], options, NULL, err);
    else
        status = operation(table, input, options, NULL, err);
done:
    if (status != LOCHAN_OK) (void)fprintf(stderr, "%s\n", error.message);
    lochan_table_close(table);
    lochan_input_free(input);
    lochan_options_free(options);
    return (int)status;
}
