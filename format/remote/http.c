#include "format/remote/http.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>

#include "format/remote/curl.h"
#include "format/remote/latch.h"
#include "format/remote/settings.h"
#include "format/remote/url.h"
#include "format/remote/waiting.h"

enum {
    RECEIVE_SIZE = 256 << 10,
    LEAST_PROGRESS = 1024,     /* a server that sends less within the time-out counts as silent */
    LONGEST_REFUSAL = 64 << 10 /* reading one to its end keeps the connection */
};

/* The multi handle lets the wait be cut into steps, and keeps the sockets between requests. */
typedef struct connection {
    struct connection *next;
    int process;
    bool is_crowding; /* half of the process's descriptors were in use when its socket was made */
    bool has_ca_file; /* libcurl cannot go back to its default authorities */
    CURLM *multi;
    CURL *easy;
    char detail[CURL_ERROR_SIZE];
} connection;

struct dlpk_http {
    const dlpk_curl *curl;
    char *ca_file, *ca_folder;
    dlpk_latch latch;
    connection *_Atomic idle;
};

typedef struct exchange {
    const dlpk_get *get;
    dlpk_reply *reply;
    bool has_begun, is_abandoned;
    dlpk_status status; /* of `begin` and `take` */
    dlpk_error *error;
} exchange;

static dlpk_status copy_variable(const char *name, char **out, dlpk_error *error)
{
    const char *value = *out ? NULL : dlpk_variable(name);
    return value && !(*out = dlpk_strdup(value, error)) ? DLPK_ERR_MEMORY : DLPK_OK;
}

static dlpk_status start(dlpk_http *http, dlpk_error *error)
{
    DLPK_TRY(dlpk_curl_load(&http->curl, error));
    DLPK_TRY(copy_variable("CURL_CA_BUNDLE", &http->ca_file, error));
    DLPK_TRY(copy_variable("REQUESTS_CA_BUNDLE", &http->ca_file, error));
    DLPK_TRY(copy_variable("SSL_CERT_FILE", &http->ca_file, error));
    return copy_variable("SSL_CERT_DIR", &http->ca_folder, error);
}

dlpk_status dlpk_http_create(dlpk_http **out, dlpk_error *error)
{
    dlpk_http *http = dlpk_alloc_zeroed(1, sizeof *http, error);
    dlpk_status status = http ? start(http, error) : DLPK_ERR_MEMORY;
    if (status == DLPK_OK)
        *out = http;
    else
        dlpk_http_destroy(http);
    return status;
}

/* Releases of libcurl such as 7.85 raise SIGPIPE when a TLS connection was reset, and that ends
 * most programs. It is held back while libcurl runs, and then dropped. */
typedef struct pipe_guard {
    sigset_t held, before;
} pipe_guard;

static void hold_sigpipe(pipe_guard *guard)
{
    sigemptyset(&guard->held);
    sigaddset(&guard->held, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &guard->held, &guard->before);
}

static void drop_sigpipe(const pipe_guard *guard)
{
    if (sigismember(&guard->before, SIGPIPE))
        return;
    sigtimedwait(&guard->held, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_UNBLOCK, &guard->held, NULL);
}

/* Closing one that the parent made would end the parent's TLS session. */
static void close_connection(const dlpk_curl *curl, connection *link)
{
    if (link->process == getpid()) {
        pipe_guard guard;
        hold_sigpipe(&guard);
        curl->easy_cleanup(link->easy);
        curl->multi_cleanup(link->multi);
        drop_sigpipe(&guard);
    }
    free(link);
}

void dlpk_http_destroy(dlpk_http *http)
{
    if (!http)
        return;
    for (connection *link = http->idle, *next; link; link = next) {
        next = link->next;
        close_connection(http->curl, link);
    }
    free(http->ca_file);
    free(http->ca_folder);
    free(http);
}

static bool read_count(dlpk_piece *text, char after, uint64_t *out)
{
    size_t at = 0;
    for (*out = 0; at < text->size && text->text[at] >= '0' && text->text[at] <= '9'; at++)
        *out = *out * 10 + (uint64_t)(text->text[at] - '0');
    if (at == 0 || at > 18 ||
        (after ? at == text->size || text->text[at] != after : at < text->size))
        return false;
    at += after != '\0';
    *text = (dlpk_piece){text->text + at, text->size - at};
    return true;
}

/* "bytes 0-99/1234", where a star may stand for the range or for the total. */
static void read_range(dlpk_reply *reply, dlpk_piece value)
{
    const char *slash = memchr(value.text, '/', value.size);
    if (!slash || value.size < 6 || !dlpk_piece_is((dlpk_piece){value.text, 5}, "bytes"))
        return;
    dlpk_piece range = {value.text + 6, value.size - 6};
    dlpk_piece total = {slash + 1, (size_t)(value.text + value.size - slash - 1)};
    reply->has_range = read_count(&range, '-', &reply->first) &&
                       read_count(&range, '/', &reply->last) && reply->first <= reply->last;
    reply->has_total = read_count(&total, '\0', &reply->total);
}

static void read_header(dlpk_reply *reply, dlpk_piece name, dlpk_piece value)
{
    if (dlpk_piece_is(name, "content-range"))
        read_range(reply, value);
    else if (dlpk_piece_is(name, "content-length"))
        reply->has_length = read_count(&value, '\0', &reply->length);
    else if (dlpk_piece_is(name, "retry-after") && !read_count(&value, '\0', &reply->retry_after_s))
        reply->retry_after_s = 0;
    else if (dlpk_piece_is(name, "etag"))
        snprintf(reply->etag, sizeof reply->etag, "%.*s", DLPK_PIECE(value));
    else if (dlpk_piece_is(name, "last-modified"))
        snprintf(reply->modified, sizeof reply->modified, "%.*s", DLPK_PIECE(value));
    else if (dlpk_piece_is(name, "x-amz-bucket-region"))
        snprintf(reply->region, sizeof reply->region, "%.*s", DLPK_PIECE(value));
    else if (dlpk_piece_is(name, "content-type"))
        reply->is_page =
            memmem(value.text, value.size, "html", 4) || memmem(value.text, value.size, "json", 4);
    else if (dlpk_piece_is(name, "content-encoding"))
        /* Some stores hand back "aws-chunked", which only told how the upload was framed. */
        reply->is_encoded = value.size > 0 && !dlpk_piece_is(value, "identity") &&
                            !dlpk_piece_is(value, "aws-chunked");
}

static size_t on_header(char *line, size_t unit, size_t count, void *context)
{
    const exchange *e = context;
    size_t size = unit * count;
    const char *colon = memchr(line, ':', size), *space = memchr(line, ' ', size);
    if (e->has_begun)
        return size;
    if (size > 5 && memcmp(line, "HTTP/", 5) == 0 && space) {
        char digits[4] = {0};
        memcpy(digits, space + 1, DLPK_MIN((size_t)(line + size - space - 1), 3));
        *e->reply = (dlpk_reply){.status = strtol(digits, NULL, 10)};
    } else if (colon) {
        dlpk_piece name = {line, (size_t)(colon - line)};
        read_header(e->reply, name, dlpk_piece_trim((dlpk_piece){colon + 1, size - name.size - 1}));
    }
    return size;
}

static bool is_success(const dlpk_reply *reply)
{
    return reply->status / 100 == 2;
}

static void begin_body(exchange *e)
{
    if (!e->has_begun && is_success(e->reply))
        e->status = e->get->begin(e->get->context, e->reply, e->error);
    e->has_begun = true;
}

static size_t on_body(char *data, size_t unit, size_t count, void *context)
{
    exchange *e = context;
    dlpk_reply *reply = e->reply;
    size_t size = unit * count, before = reply->body_bytes, room = sizeof reply->text - 1;
    begin_body(e);
    reply->body_bytes += size;
    if (!is_success(reply)) {
        if (before < room)
            memcpy(reply->text + before, data, DLPK_MIN(size, room - before));
        e->is_abandoned = reply->body_bytes > LONGEST_REFUSAL;
    } else if (e->status == DLPK_OK) {
        e->status = e->get->take(e->get->context, data, size, e->error);
    }
    return e->status == DLPK_OK && !e->is_abandoned ? size : 0;
}

static int on_socket(void *context, curl_socket_t socket, curlsocktype purpose)
{
    connection *link = context;
    struct rlimit most;
    (void)purpose;
    link->is_crowding = getrlimit(RLIMIT_NOFILE, &most) == 0 && (rlim_t)socket > most.rlim_cur / 2;
    fcntl(socket, F_SETFD, FD_CLOEXEC);
    return CURL_SOCKOPT_OK;
}

static connection *open_connection(const dlpk_http *http, dlpk_error *error)
{
    const dlpk_curl *curl = http->curl;
    connection *link = dlpk_alloc_zeroed(1, sizeof *link, error);
    if (!link)
        return NULL;
    link->process = getpid();
    link->multi = curl->multi_init();
    CURL *easy = link->easy = curl->easy_init();
    if (!link->multi || !easy) {
        close_connection(curl, link);
        (void)dlpk_fail_memory(error);
        return NULL;
    }
    curl->easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl->easy_setopt(easy, CURLOPT_USERAGENT, "dlpack/" DLPK_VERSION);
    /* With one request on a connection, HTTP/2 only adds framing and flow control. */
    curl->easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl->easy_setopt(easy, CURLOPT_BUFFERSIZE, (long)RECEIVE_SIZE);
    curl->easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl->easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L); /* "a/../b" is a key like any other */
    curl->easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    curl->easy_setopt(easy, CURLOPT_ERRORBUFFER, link->detail);
    curl->easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    curl->easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl->easy_setopt(easy, CURLOPT_SOCKOPTFUNCTION, on_socket);
    curl->easy_setopt(easy, CURLOPT_SOCKOPTDATA, link);
#if LIBCURL_VERSION_NUM >= 0x075700
    curl->easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L); /* giving up need not wait for a name server */
#endif
    if (http->ca_folder)
        curl->easy_setopt(easy, CURLOPT_CAPATH, http->ca_folder);
    return link;
}

static connection *take_connection(dlpk_http *http, const char *ca_file, dlpk_error *error)
{
    for (;;) {
        dlpk_latch_take(&http->latch);
        connection *link = http->idle;
        if (link)
            http->idle = link->next;
        dlpk_latch_release(&http->latch);
        if (!link)
            return open_connection(http, error);
        if (link->process == getpid() && (ca_file || !link->has_ca_file))
            return link;
        close_connection(http->curl, link);
    }
}

/* Each takes up to three descriptors, so the spare ones of a few datasets could use them all. */
static void keep_connection(dlpk_http *http, connection *link)
{
    if (link->is_crowding && http->idle) {
        close_connection(http->curl, link);
        return;
    }
    dlpk_latch_take(&http->latch);
    link->next = http->idle;
    http->idle = link;
    dlpk_latch_release(&http->latch);
}

/* libcurl's own details may quote a proxy's password, so only those about TLS are passed on. */
static dlpk_status explain(const dlpk_curl *curl, const connection *link, CURLcode code,
                           dlpk_reply *reply, dlpk_error *error)
{
    const char *cause = curl->easy_strerror(code);
    long number = 0;
    switch (code) {
    case CURLE_OUT_OF_MEMORY:
        return dlpk_fail_memory(error);
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
        return dlpk_fail_remote(error, EPROTO,
                                "the server's certificate cannot be checked (%s); name the file of "
                                "its authority in CURL_CA_BUNDLE or, for S3, AWS_CA_BUNDLE",
                                *link->detail ? link->detail : cause);
    case CURLE_URL_MALFORMAT:
    case CURLE_UNSUPPORTED_PROTOCOL:
        return dlpk_fail_remote(error, EPROTO, "%s; check the URL, its port and any proxy", cause);
    default:
        reply->may_pass = true;
        curl->easy_getinfo(link->easy, CURLINFO_OS_ERRNO, &number);
        if (code == CURLE_COULDNT_CONNECT && number == EMFILE)
            return dlpk_fail_remote(error, EMFILE, "%s; raise 'ulimit -n'", cause);
        return dlpk_fail_remote(error, code == CURLE_COULDNT_CONNECT ? ECONNREFUSED : EIO,
                                "%s; check the URL, the network and any proxy", cause);
    }
}

dlpk_status dlpk_http_fail_silent(uint32_t timeout_ms, dlpk_error *error)
{
    return dlpk_fail_remote(
        error, ETIMEDOUT,
        "the server was silent for %g s; check it and the network, or raise DLPK_HTTP_TIMEOUT",
        timeout_ms / 1000.0);
}

static dlpk_status drive(const dlpk_curl *curl, connection *link, exchange *e, CURLcode *code)
{
    uint64_t heard_ms = dlpk_now_ms(), heard_bytes = 0, checked_ms = heard_ms;
    for (int running, left;;) {
        if (curl->multi_perform(link->multi, &running) != CURLM_OK)
            return dlpk_fail_memory(e->error);
        const CURLMsg *done = running ? NULL : curl->multi_info_read(link->multi, &left);
        if (done) {
            *code = done->data.result;
            return DLPK_OK;
        }
        uint64_t now = dlpk_now_ms(), since_check = now - checked_ms;
        if (e->reply->body_bytes >= heard_bytes + LEAST_PROGRESS) {
            heard_bytes = e->reply->body_bytes;
            heard_ms = now;
        }
        if (now - heard_ms > e->get->timeout_ms) {
            e->reply->may_pass = true;
            return dlpk_http_fail_silent(e->get->timeout_ms, e->error);
        }
        if (since_check >= DLPK_WAITING_STEP_MS) {
            DLPK_TRY(dlpk_waiting_check(e->get->cancel, e->error));
            checked_ms = dlpk_now_ms();
            since_check = 0;
        }
        /* It returns at once while libcurl has no socket to watch, as between two addresses. */
        int ready = 0;
        curl->multi_wait(link->multi, NULL, 0, (int)(DLPK_WAITING_STEP_MS - since_check), &ready);
        if (ready == 0 && dlpk_now_ms() == now)
            usleep(200);
    }
}

static dlpk_status perform(const dlpk_curl *curl, connection *link, exchange *e)
{
    CURLcode code = CURLE_OK;
    *link->detail = '\0';
    if (curl->multi_add_handle(link->multi, link->easy) != CURLM_OK)
        return dlpk_fail_memory(e->error);
    pipe_guard guard;
    hold_sigpipe(&guard);
    errno = 0;
    dlpk_status status = drive(curl, link, e, &code);
    if (code == CURLE_COULDNT_RESOLVE_HOST && errno == ENOMEM)
        code = CURLE_OUT_OF_MEMORY;
    curl->multi_remove_handle(link->multi, link->easy);
    drop_sigpipe(&guard);
    DLPK_TRY(status);
    DLPK_TRY(e->status);
    if (code != CURLE_OK && !e->is_abandoned)
        return explain(curl, link, code, e->reply, e->error);
    begin_body(e);
    const char *location = NULL;
    curl->easy_getinfo(link->easy, CURLINFO_REDIRECT_URL, &location);
    if (location && !(e->reply->location = dlpk_strdup(location, e->error)))
        return DLPK_ERR_MEMORY;
    return e->status;
}

dlpk_status dlpk_http_get(dlpk_http *http, const dlpk_get *get, dlpk_reply *reply,
                          dlpk_error *error)
{
    const dlpk_curl *curl = http->curl;
    *reply = (dlpk_reply){0};
    const char *ca_file = get->ca_file ? get->ca_file : http->ca_file;
    connection *link = take_connection(http, ca_file, error);
    if (!link)
        return DLPK_ERR_MEMORY;
    struct curl_slist items[DLPK_MOST_HEADERS], *headers = NULL;
    for (size_t i = DLPK_MOST_HEADERS; i-- > 0;) {
        items[i] = (struct curl_slist){(char *)get->headers[i], headers};
        headers = get->headers[i] ? &items[i] : headers;
    }
    exchange e = {.get = get, .reply = reply, .error = error};
    link->has_ca_file = ca_file != NULL;
    CURL *easy = link->easy;
    curl->easy_setopt(easy, CURLOPT_HTTPHEADER, headers);
    curl->easy_setopt(easy, CURLOPT_HEADERDATA, &e);
    curl->easy_setopt(easy, CURLOPT_WRITEDATA, &e);
    bool is_set = curl->easy_setopt(easy, CURLOPT_URL, get->url) == CURLE_OK &&
                  curl->easy_setopt(easy, CURLOPT_USERPWD, get->login) == CURLE_OK &&
                  (!ca_file || curl->easy_setopt(easy, CURLOPT_CAINFO, ca_file) == CURLE_OK);
    dlpk_status status = is_set ? perform(curl, link, &e) : dlpk_fail_memory(error);
    curl->easy_setopt(easy, CURLOPT_HTTPHEADER, NULL);
    keep_connection(http, link);
    return status;
}
