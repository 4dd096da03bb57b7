#include "fe/session/audit.h"
#include "fe/console/json.h"
#include "fe/session/session.h"
#include "sql/base/clock.h"
#include "sql/base/file.h"
#include "sql/base/log.h"
#include "sql/parse/secrets.h"
#include "sql/types/utf8.h"
#include <fcntl.h>
#include <jansson.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { QUEUED_BYTES_MAX = 8 << 20, FILE_BYTES_MAX = 128 << 20, STATEMENT_BYTES_KEPT = 4000 };

/* Far more than is kept, or a comment or string in front would hide the statement. The loop does this. */
#define STATEMENT_BYTES_READ MIB

struct Audit {
    Arena arena;
    const char *path, *older_path;
    Scheduler *writer;
    Task write; /* submitted whenever the queue stops being empty */

    pthread_mutex_t lock;
    Buffer queued;
    uint64_t dropped;
};

/* The file is opened each time, so that another program may move it away. */
static Status append(const Audit *audit, Str lines, Error *err)
{
    int fd = open(audit->path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return fail_errno(err, "cannot open %s", audit->path);
    Status status = file_write_all(fd, lines, audit->path, err);
    if (lseek(fd, 0, SEEK_END) >= FILE_BYTES_MAX && rename(audit->path, audit->older_path) != 0)
        status = fail_errno(err, "cannot rename %s", audit->path);
    close(fd);
    return status;
}

static void write_queued(Task *task)
{
    Audit *audit = CONTAINER_OF(task, Audit, write);
    pthread_mutex_lock(&audit->lock);
    Buffer lines = audit->queued;
    uint64_t dropped = audit->dropped;
    audit->queued = (Buffer){0};
    audit->dropped = 0;
    pthread_mutex_unlock(&audit->lock);

    if (dropped > 0)
        buffer_printf(&lines, "{\"dropped\":%" PRIu64 "}\n", dropped);
    Error err;
    if (append(audit, buffer_str(&lines), &err) != OK)
        log_error("%s", err.message);
    buffer_free(&lines);
}

static void enqueue(Audit *audit, const char *line)
{
    pthread_mutex_lock(&audit->lock);
    bool was_empty = audit->queued.length == 0;
    if (audit->queued.length < QUEUED_BYTES_MAX)
        buffer_printf(&audit->queued, "%s\n", line);
    else
        audit->dropped++;
    pthread_mutex_unlock(&audit->lock);
    if (was_empty)
        scheduler_submit(audit->writer, &audit->write);
}

/* Without comments or strings, since a mistyped statement may have a password in any of them. One that
 * failed ends at a word that leads to a password, which may lack its quotes; and so may a vault's keys. */
static json_t *json_of_statement(const Run *run)
{
    Buffer out = {0};
    Str text = run->request.text;
    bool has_keys = sql_may_hold_keys(text);
    Lexer lexer =
        lexer_make(str_slice(text, 0, MIN(text.length, STATEMENT_BYTES_READ)), run->settings.sql_mode);
    for (Token token, last = {0};
         out.length <= STATEMENT_BYTES_KEPT && (token = lexer_next(&lexer)).kind != TOKEN_END; last = token) {
        if (out.length > 0 && token.text.data > last.text.data + last.text.length)
            buffer_append_byte(&out, ' ');
        bool hidden = token.kind == TOKEN_STRING || token.kind == TOKEN_UNTERMINATED;
        buffer_append_str(&out, hidden ? STR("?") : token.text);
        if (run->outcome.status != OK && (str_is(token.text, "IDENTIFIED") || str_is(token.text, "PASSWORD")))
            break;
        if (has_keys && str_is(token.text, "("))
            break;
    }
    if (out.length > STATEMENT_BYTES_KEPT || text.length > STATEMENT_BYTES_READ) {
        out.length = utf8_valid_prefix((Str){out.data, MIN(out.length, STATEMENT_BYTES_KEPT)});
        buffer_append_str(&out, STR("..."));
    }
    json_t *json = json_of_text(buffer_str(&out));
    buffer_free(&out);
    return json;
}

void audit_record(Audit *audit, const Request *request, int64_t micros)
{
    const Run *run = run_of(request);
    const Session *session = run->session;
    char stamp[32];
    (void)strftime(stamp, sizeof stamp, "%FT%TZ", gmtime_r(&(time_t){time(NULL)}, &(struct tm){0}));
    json_t *record = json_object();
    json_object_set_new(record, "time", json_string(stamp));
    json_object_set_new(record, "connection", json_integer(session->id));
    json_object_set_new(record, "user", json_of_text(buffer_str(&session->user)));
    json_object_set_new(record, "client", json_string(session->peer.host));
    json_object_set_new(record, "database", json_of_text(buffer_str(&session->database)));
    json_object_set_new(record, "ms", json_integer(micros / MICROS_PER_MILLI));
    json_object_set_new(record, "error",
                        json_integer(run->outcome.status)); /* its message may quote a secret */
    json_object_set_new(record, "statement", json_of_statement(run));
    char *line = json_dumps(record, JSON_COMPACT);
    if (line)
        enqueue(audit, line);
    free(line);
    json_decref(record);
}

Status audit_start(const char *directory, Audit **out, Error *err)
{
    Scheduler *writer;
    TRY(scheduler_start(1, &writer, err));
    Audit *audit = *out = heap_new(sizeof *audit);
    *audit = (Audit){.writer = writer, .write.run = write_queued, .lock = PTHREAD_MUTEX_INITIALIZER};
    audit->path = str_format(&audit->arena, "%s/audit.log", directory).data;
    audit->older_path = str_format(&audit->arena, "%s.1", audit->path).data;
    return OK;
}

void audit_stop(Audit *audit)
{
    if (!audit)
        return;
    scheduler_stop(audit->writer);
    pthread_mutex_destroy(&audit->lock);
    arena_free(&audit->arena);
    free(audit);
}
