#include "table/instant.h"

static size_t time_length(const char *text) {
    size_t length = strspn(text, "0123456789");
    return length < INSTANT_TEXT_BYTES ? length : 0;
}

bool instant_is_time(const char *text) {
    size_t length = time_length(text);
    return length && !text[length];
}

bool instant_parse_name(char *name, struct instant *out) {
    char *time_end = name + time_length(name);
    if (time_end == name) return false;
    bool has_completion = *time_end == '_' && time_length(time_end + 1);
    char *dot = has_completion ? time_end + 1 + time_length(time_end + 1) : time_end;
    if (*dot != '.') return false;
    char *action = dot + 1, *action_end = action + strspn(action, "abcdefghijklmnopqrstuvwxyz");
    if (action_end == action) return false;

    *out = (struct instant){.time = name, .action = action, .state = INSTANT_COMPLETED};
    if (strcmp(action, "inflight") == 0) {
        out->action = "commit";
        out->state = INSTANT_INFLIGHT;
    } else if (strcmp(action_end, ".inflight") == 0) {
        out->state = INSTANT_INFLIGHT;
    } else if (strcmp(action_end, ".requested") == 0) {
        out->state = INSTANT_REQUESTED;
    } else if (*action_end) {
        return false;
    } else {
        out->completion = has_completion ? time_end + 1 : name;
    }
    *time_end = *dot = *action_end = '\0';
    return true;
}

const char *instant_path(struct arena *arena, const char *folder, const struct instant *instant,
                         enum instant_state state) {
    const char *time = instant->time, *action = instant->action;
    if (state == INSTANT_REQUESTED)
        return arena_printf(arena, "%s/%s.%s.requested", folder, time, action);
    if (state == INSTANT_INFLIGHT)
        return instant_is(instant, "commit")
                   ? arena_printf(arena, "%s/%s.inflight", folder, time)
                   : arena_printf(arena, "%s/%s.%s.inflight", folder, time, action);
    if (instant->completion == time) return arena_printf(arena, "%s/%s.%s", folder, time, action);
    return arena_printf(arena, "%s/%s_%s.%s", folder, time, instant->completion, action);
}

bool instant_is_write(const struct instant *instant) {
    return instant_is(instant, "commit") || instant_is(instant, "deltacommit") ||
           instant_is(instant, "replacecommit");
}

bool instant_makes_files(const struct instant *instant) {
    return instant_is_write(instant) || instant_is(instant, "clustering") ||
           instant_is(instant, "compaction") || instant_is(instant, "logcompaction");
}

/* The files of one instant share its time and kind. A savepoint has the time of its commit, and a
 * table service changes its action as it completes. */
int instant_compare(const void *left, const void *right) {
    const struct instant *a = left, *b = right;
    int order = strcmp(a->time, b->time);
    if (order) return order;
    return strcmp(instant_makes_files(a) ? "" : a->action, instant_makes_files(b) ? "" : b->action);
}
