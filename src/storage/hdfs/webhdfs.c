/* Only a name node that the user named is shown a Kerberos ticket. A data node gets what the name
 * node put into the redirect, and no more. */
#include "storage/hdfs/webhdfs.h"

#include <stdatomic.h>

#include "base/optional.h"
#include "base/system.h"
#include "storage/hdfs/reply.h"
#include "storage/http/url.h"

enum {
    FIRST_PAUSE_MS = 100,
    LONGEST_PAUSE_MS = 10000,
    SHORTEST_TIMEOUT_MS = 2000,
    JSON_BYTES = 64 << 20,
    CANCEL_SECONDS = 2,
};

/* One attempt. */
struct trip {
    struct hdfs *hdfs;
    const struct hdfs_call *call;
    struct hdfs_reply *reply;
    size_t name_node;
    int64_t fence_ms;
    bool negotiates;
    unsigned logins;
    struct buffer url;
};

void hdfs_append_path(const struct hdfs *hdfs, const char *path, struct buffer *url) {
    http_escape(url, bytes_of(hdfs->address.root), "/");
    if (*path || !*hdfs->address.root) buffer_append_byte(url, '/');
    http_escape(url, bytes_of(path), "/");
}

lochan_status hdfs_malformed(const struct hdfs *hdfs, const char *path, lochan_error *err) {
    return error_set(err, LOCHAN_IO, "the reply about %s/%s is not that of a name node",
                     hdfs->address.location, path);
}

void hdfs_reply_release(struct hdfs_reply *reply) {
    http_reply_release(&reply->http);
    json_decref(reply->json);
    *reply = (struct hdfs_reply){0};
}

static void begin_url(struct trip *trip) {
    const struct hdfs_call *call = trip->call;
    buffer_printf(&trip->url, "%s/webhdfs/v1", trip->hdfs->address.name_nodes[trip->name_node]);
    hdfs_append_path(trip->hdfs, call->path, &trip->url);
    buffer_printf(&trip->url, "?op=%s%s", call->operation,
                  call->parameters ? call->parameters : "");
}

static int64_t timeout_ms(const struct trip *trip) {
    if (trip->call->deadline == 0) return trip->fence_ms;
    double now = system_seconds();
    int64_t left_ms = MAX((int64_t)((trip->call->deadline - now) * 1000), 1);
    /* A request that stalls should leave time for another. */
    if (left_ms > SHORTEST_TIMEOUT_MS) left_ms = MAX(left_ms / 2, SHORTEST_TIMEOUT_MS);
    return trip->fence_ms ? MIN(trip->fence_ms, left_ms) : left_ms;
}

/* Sends `request` to the trip's URL. `redirects` says that success is a redirect. */
static lochan_status send_request(struct trip *trip, struct http_request request, bool redirects,
                                  lochan_error *err) {
    struct hdfs_reply *reply = trip->reply;
    struct http_reply *http = &reply->http;
    request.method = trip->call->method;
    request.url = buffer_text(&trip->url);
    request.timeout_ms = timeout_ms(trip);
    reply->problem = HDFS_FINAL;
    json_decref(reply->json);
    reply->json = NULL;
    if (!request.url) return error_no_memory(err);
    lochan_status status = http_send(trip->hdfs->client, &request, http, err);
    if (status != LOCHAN_OK) {
        if (http_is_transient(http)) reply->problem = HDFS_PASSING;
        return status;
    }
    bool is_fine = redirects ? http->status == 307 : http_succeeded(http);
    if (http->body.size && !(is_fine && trip->call->moves_data))
        reply->json = json_loadb((const char *)http->body.data, http->body.size, 0, NULL);
    if (!is_fine) return hdfs_read_refusal(&request, reply, err);
    reply->problem = HDFS_FINE;
    return LOCHAN_OK;
}

static lochan_status ask_name_node(struct trip *trip, lochan_error *err) {
    struct hdfs *hdfs = trip->hdfs;
    struct http_request request = {.negotiates = trip->negotiates, .reply_limit = JSON_BYTES};
    int64_t sent_ms = system_clock_ms();
    lochan_status status = send_request(trip, request, trip->call->moves_data, err);
    if (status == LOCHAN_OK || trip->reply->problem == HDFS_MISSING)
        remote_note_clock(&hdfs->remote, http_header(&trip->reply->http, "date"), sent_ms);
    /* Threads that fail together move on by one. */
    size_t failed = trip->name_node;
    if (trip->reply->problem == HDFS_STANDBY || trip->reply->problem == HDFS_PASSING)
        atomic_compare_exchange_strong(&hdfs->active, &failed,
                                       (failed + 1) % hdfs->address.name_node_count);
    return status;
}

static lochan_status ask_data_node(struct trip *trip, lochan_error *err) {
    static const char *const headers[] = {"Content-Type: application/octet-stream", NULL};
    const struct hdfs_call *call = trip->call;
    trip->reply->problem = HDFS_FINAL;
    TRY(hdfs_read_redirect(&trip->reply->http, &trip->url, err));
    struct http_request request = {.headers = headers,
                                   .body = call->body,
                                   .body_file = call->body_file,
                                   .into = call->into,
                                   .reply_limit = call->reply_limit};
    return send_request(trip, request, false, err);
}

/* ---- Logging in. The mutex is held. ---- */

/* One token serves all requests. Without it the name node would make one for each redirect, and
 * keep them all for a day. */
static lochan_status fetch_token(const struct trip *of, lochan_error *err) {
    struct hdfs *hdfs = of->hdfs;
    struct hdfs_call call = {"GET", "GETDELEGATIONTOKEN", "", .deadline = of->call->deadline};
    struct trip trip = {hdfs, &call, of->reply, of->name_node, .negotiates = true};
    begin_url(&trip);
    lochan_status status = ask_name_node(&trip, err);
    buffer_release(&trip.url);
    const json_t *json = trip.reply->json;
    bool is_declined = trip.reply->problem == HDFS_FINAL && json;
    if (!is_declined) TRY(status);
    const char *token =
        json_string_value(json_object_get(json_object_get(json, "Token"), "urlString"));
    trip.reply->problem = HDFS_FINAL;
    buffer_clear(&hdfs->token);
    if (token)
        http_escape(&hdfs->token, bytes_of(token), "");
    else
        hdfs->login = HDFS_BY_TICKET;
    return buffer_status(&hdfs->token, err);
}

static lochan_status log_in(struct trip *trip, lochan_error *err) {
    struct hdfs *hdfs = trip->hdfs;
    if (!LOCHAN_WITH_HDFS)
        return optional_left_out("HDFS", "LOCHAN_WITH_HDFS", "libcurl4-openssl-dev", err);
    struct http_options options = {"HDFS", .stall_ms = hdfs->address.stall_ms};
    if (!hdfs->client) TRY(http_open(&options, &hdfs->client, err));
    if (hdfs->login == HDFS_BY_TOKEN && (!hdfs->token.size || hdfs->token.failed))
        TRY(fetch_token(trip, err));
    trip->logins = hdfs->logins;
    trip->negotiates = hdfs->login == HDFS_BY_TICKET;
    if (hdfs->login == HDFS_BY_TOKEN) {
        buffer_append_text(&trip->url, "&delegation=");
        buffer_append_bytes(&trip->url, buffer_bytes(&hdfs->token));
    } else if (hdfs->login == HDFS_BY_NAME && hdfs->address.user) {
        buffer_append_text(&trip->url, "&user.name=");
        http_escape(&trip->url, bytes_of(hdfs->address.user), "");
    }
    return LOCHAN_OK;
}

/* A token is never renewed: when it runs out, the ticket gets another. */
static void give_up_login(const struct trip *trip) {
    struct hdfs *hdfs = trip->hdfs;
    if (hdfs->logins != trip->logins) return;
    hdfs->logins++;
    bool takes_no_token = hdfs->login == HDFS_BY_TOKEN && trip->reply->http.status == 401;
    hdfs->login = takes_no_token ? HDFS_BY_TICKET : HDFS_BY_TOKEN;
    buffer_clear(&hdfs->token);
}

/* ---- Calling ---- */

static lochan_status travel(struct trip *trip, lochan_error *err) {
    struct hdfs_reply *reply = trip->reply;
    begin_url(trip);
    pthread_mutex_lock(&trip->hdfs->mutex);
    lochan_status status = log_in(trip, err);
    pthread_mutex_unlock(&trip->hdfs->mutex);
    TRY(status);
    if (trip->call->is_fenced) TRY(remote_fence(&trip->hdfs->remote, &trip->fence_ms, err));
    status = ask_name_node(trip, err);
    if (trip->call->moves_data) {
        TRY(status);
        status = ask_data_node(trip, err);
    }
    /* A name node that loses its journal or its role may have made the change all the same. */
    bool is_unclear = reply->problem == HDFS_PASSING && reply->http.failure == HTTP_ANSWERED;
    reply->may_have_landed |= reply->http.may_have_landed || is_unclear;
    return status;
}

lochan_status hdfs_attempt(struct hdfs *hdfs, const struct hdfs_call *call,
                           struct hdfs_reply *reply, lochan_error *err) {
    struct trip trip = {hdfs, call, reply, .name_node = hdfs->active};
    reply->attempts++;
    reply->problem = HDFS_FINAL;
    lochan_status status = travel(&trip, err);
    buffer_release(&trip.url);
    if (reply->problem == HDFS_LOGIN) {
        pthread_mutex_lock(&hdfs->mutex);
        give_up_login(&trip);
        pthread_mutex_unlock(&hdfs->mutex);
    }
    return status;
}

bool hdfs_pause(struct hdfs *hdfs, const struct hdfs_call *call, const struct hdfs_reply *reply) {
    enum hdfs_problem problem = reply->problem;
    size_t count = hdfs->address.name_node_count, rounds = reply->attempts / count;
    if (problem != HDFS_STANDBY && problem != HDFS_PASSING && problem != HDFS_LOGIN) return false;
    if (call->is_tried_once || (int64_t)rounds >= hdfs->address.rounds + (problem == HDFS_LOGIN))
        return false;
    int64_t pause_ms = 0;
    if (problem != HDFS_LOGIN && reply->attempts % count == 0)
        pause_ms =
            http_jittered(MIN((int64_t)FIRST_PAUSE_MS << MIN(rounds - 1, 16), LONGEST_PAUSE_MS));
    if (call->deadline != 0 && system_seconds() + (double)pause_ms / 1000 >= call->deadline)
        return false;
    system_sleep_ms(pause_ms);
    return true;
}

lochan_status hdfs_call(struct hdfs *hdfs, const struct hdfs_call *call, struct hdfs_reply *reply,
                        lochan_error *err) {
    lochan_status status;
    do status = hdfs_attempt(hdfs, call, reply, err);
    while (hdfs_pause(hdfs, call, reply));
    bool gave_up = reply->problem == HDFS_STANDBY || reply->problem == HDFS_PASSING;
    return gave_up ? error_wrap(err, status, "after %zu attempts", reply->attempts) : status;
}

lochan_status hdfs_command(struct hdfs *hdfs, const struct hdfs_call *call, lochan_error *err) {
    struct hdfs_reply reply = {0};
    lochan_status status = hdfs_call(hdfs, call, &reply, err);
    hdfs_reply_release(&reply);
    return status;
}

void hdfs_disconnect(struct hdfs *hdfs) {
    if (hdfs->token.size) {
        struct hdfs_call call = {"PUT", "CANCELDELEGATIONTOKEN", "",
                                 "&token=", .deadline = system_seconds() + CANCEL_SECONDS};
        struct hdfs_reply reply = {0};
        struct trip trip = {hdfs, &call, &reply, hdfs->active, .negotiates = true};
        begin_url(&trip);
        buffer_append_bytes(&trip.url, buffer_bytes(&hdfs->token));
        (void)ask_name_node(&trip, NULL); /* Else it runs out. */
        buffer_release(&trip.url);
        hdfs_reply_release(&reply);
    }
    buffer_release(&hdfs->token);
    http_close(hdfs->client);
}
