/* What is built on single attempts: retries, and reading a reply. */
#include "base/ascii.h"
#include "base/calendar.h"
#include "base/system.h"
#include "storage/http/http.h"
#include "storage/http/url.h"

enum { DEFAULT_ATTEMPTS = 5, DEFAULT_FIRST_PAUSE_MS = 100, LONGEST_PAUSE_MS = 10000 };

static struct bytes trimmed(const uint8_t *start, const uint8_t *end) {
    while (start < end && *start <= ' ') start++;
    while (start < end && end[-1] <= ' ') end--;
    return (struct bytes){start, (size_t)(end - start)};
}

struct bytes http_header(const struct http_reply *reply, const char *name) {
    for (size_t at = 0; at < reply->headers.size;) {
        const uint8_t *line = reply->headers.data + at;
        const uint8_t *end = memchr(line, '\n', reply->headers.size - at);
        if (!end) break;
        const uint8_t *colon = memchr(line, ':', (size_t)(end - line));
        if (colon && bytes_is_word(trimmed(line, colon), name)) return trimmed(colon + 1, end);
        at += (size_t)(end - line) + 1;
    }
    return (struct bytes){0};
}

/* -1 unless they are all digits. */
static int digits_at(struct bytes text, size_t at, size_t count) {
    int value = 0;
    for (size_t i = at; i < at + count; i++) {
        if (text.data[i] < '0' || text.data[i] > '9') return -1;
        value = value * 10 + text.data[i] - '0';
    }
    return value;
}

bool http_parse_date(struct bytes text, int64_t *milliseconds) {
    static const char months[][4] = {"Jan", "Feb", "Mar", "Apr", "May", "Jun",
                                     "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"};
    if (text.size != strlen("Fri, 02 Jan 2026 03:04:05 GMT")) return false;
    struct civil_date date = {digits_at(text, 12, 4), 0, digits_at(text, 5, 2)};
    for (int i = 0; i < 12; i++)
        if (memcmp(text.data + 8, months[i], 3) == 0) date.month = i + 1;
    int64_t hour = digits_at(text, 17, 2), minute = digits_at(text, 20, 2);
    int64_t second = digits_at(text, 23, 2);
    if (date.year < 0 || !calendar_is_valid(date) || hour < 0 || minute < 0 || second < 0)
        return false;
    *milliseconds =
        (calendar_to_days(date) * SECONDS_PER_DAY + hour * 3600 + minute * 60 + second) * 1000;
    return true;
}

void http_reply_release(struct http_reply *reply) {
    buffer_release(&reply->body);
    buffer_release(&reply->headers);
    *reply = (struct http_reply){0};
}

bool http_is_transient(const struct http_reply *reply) {
    if (reply->failure != HTTP_ANSWERED) return reply->failure != HTTP_HOPELESS;
    int status = reply->status;
    return status == 408 || status == 429 || status == 500 || (status >= 502 && status <= 504);
}

lochan_status http_unexpected(const struct http_request *request, const struct http_reply *reply,
                              lochan_error *err) {
    char shown[HTTP_SHOWN_BYTES];
    return error_set(err, LOCHAN_IO, "%s %s: status %d", request->method,
                     http_shown_url(request->url, shown), reply->status);
}

int64_t http_jittered(int64_t pause_ms) {
    uint32_t random = 0;
    (void)system_random(&random, sizeof random, NULL);
    return pause_ms - (int64_t)(random % (uint32_t)(pause_ms / 2 + 1));
}

static int64_t steady_ms(void) { return (int64_t)(system_seconds() * 1000); }

lochan_status http_exchange(struct http_client *client, const struct http_request *request,
                            const struct http_retry *retry, struct http_reply *reply,
                            lochan_error *err) {
    int attempts = retry->attempts ? retry->attempts : DEFAULT_ATTEMPTS;
    int64_t pause_ms = retry->first_pause_ms ? retry->first_pause_ms : DEFAULT_FIRST_PAUSE_MS;
    int64_t end_ms = steady_ms() + retry->deadline_ms;
    bool landed = reply->may_have_landed = false;
    for (int attempt = 1;; attempt++, pause_ms *= 2) {
        struct http_request next = *request;
        if (retry->prepare) TRY(retry->prepare(retry->user, &next, err));
        int64_t now_ms = steady_ms(), left_ms = MAX(end_ms - now_ms, 1);
        if (retry->deadline_ms && (!next.timeout_ms || left_ms < next.timeout_ms))
            next.timeout_ms = left_ms;
        lochan_status status = http_send(client, &next, reply, err);
        landed = reply->may_have_landed = landed || reply->may_have_landed;

        pause_ms = MIN(pause_ms, LONGEST_PAUSE_MS);
        int64_t wait_ms = http_jittered(pause_ms);
        bool again = retry->again ? retry->again(retry->user, reply) : http_is_transient(reply);
        if (!again || attempt >= attempts ||
            (retry->deadline_ms && steady_ms() + wait_ms >= end_ms))
            return attempt == 1 ? status : error_wrap(err, status, "after %d attempts", attempt);
        system_sleep_ms(wait_ms);
    }
}
