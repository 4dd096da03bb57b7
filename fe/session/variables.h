/* fe/session/variables.h: system variables (@@name) and a session's own (@name). */
#pragma once
#include "fe/catalog/account_records.h"
#include "fe/frontend.h"
#include "fe/session/request.h"
#include <pthread.h>

/* Drivers choose their dialect by the number, which is the one Doris gives. */
#define MYSQL_VERSION "5.7.99-Bulkhead-" BULKHEAD_VERSION

#define MAX_ALLOWED_PACKET 268435456
#define PREPARED_STATEMENTS_MAX 16382
#define TIMEOUT_SECONDS_MAX 31536000

enum { SYSTEM_VARIABLES_MAX = 128, USER_VARIABLES_MAX = 4096 };

typedef enum { KIND_TEXT, KIND_SWITCH, KIND_NUMBER } VariableKind;

typedef enum {
    USE_WORKS, /* or makes no difference that a client could see */
    USE_SESSION_ONLY,
    USE_READ_ONLY,
    USE_IGNORED, /* it tunes another server's internals: setting it gives a warning */
} VariableUse;

typedef struct {
    const char *name;
    const char *initial;
    VariableKind kind;
    VariableUse use;
    uint64_t max; /* of a number; 0 for no bound */

    /* Optional: refuses a value, or gives it in its usual spelling. */
    Status (*check)(Request *request, Str *value, Error *err);
} SystemVariable;

/* In order of name. */
extern const SystemVariable system_variables[];
extern const size_t system_variable_count;

/* Fails with ERR_UNKNOWN_VARIABLE. */
MUST_USE Status system_variable_find(Str name, const SystemVariable **out, Error *err);

/* Turns an assigned constant into the variable's text, or refuses it. */
MUST_USE Status system_variable_check(const SystemVariable *variable, Request *request, const Expr *value,
                                      Str *out, Error *err);

/* Values are kept as text: on the heap, or NULL for the initial one. */
typedef struct {
    char *texts[SYSTEM_VARIABLES_MAX];
} SystemValues;

/* What new sessions start from: a copy of what the catalog has, renewed as it is read. Any thread. */
typedef struct {
    struct Catalog *catalog;
    pthread_mutex_t lock;
    uint64_t version; /* of the catalog */
    SystemValues values;
} GlobalVariables;

void globals_init(GlobalVariables *globals, const Frontend *frontend);
void globals_follow_options(GlobalVariables *globals, const FrontendOptions *options);
void globals_free(GlobalVariables *globals);

typedef struct {
    Bytes block; /* holds the name and any text */
    Str name;
    Type type;
    Value value;
} UserVariable;

/* One session's. Zeroed, it may be freed. */
typedef struct {
    GlobalVariables *globals;
    Budget *budget;
    SystemValues values;
    bool chosen[SYSTEM_VARIABLES_MAX]; /* set by this session */
    UserVariable *own;
    size_t own_count;
    bool changed; /* since they were made or imported */

    /* Derived from `values`. Times are in microseconds. */
    Settings settings;
    bool autocommit, read_only;
    bool chose_query_timeout, chose_insert_timeout, chose_memory_limit;
    int64_t wait_timeout, max_execution_time;
} Variables;

void variables_init(Variables *variables, GlobalVariables *globals, Budget *budget);
void variables_free(Variables *variables);

/* `text` has passed system_variable_check. */
void variables_set(Variables *variables, const SystemVariable *variable, Str text, bool chosen);
void variables_set_query_tags(Variables *variables, Str tags);
void variables_set_compute_group(Variables *variables, Str group);
MUST_USE Status variables_set_own(Variables *variables, Str name, const Expr *value, Error *err);

typedef struct {
    Str name, text;
    bool chosen;
} SystemSetting;

/* A session's variables, on their way to another frontend. */
typedef struct {
    LIST(SystemSetting) system; /* all that differ from their initial values */
    LIST(UserVariable) own;
} VariablesImage;

VariablesImage variables_export(const Variables *variables, Arena *arena); /* good until they change */
MUST_USE Status variables_import(Variables *variables, const VariablesImage *image, Error *err);

/* These live in `arena`. */
Str variables_text(const Variables *variables, const SystemVariable *variable, bool global, Arena *arena);
MUST_USE Status variables_read(const Variables *variables, VariableName name, Arena *arena, Expr **out,
                               Error *err);

/* A user's property is the default for their sessions, and the most that they may set. */
Settings variables_settings(const Variables *variables, const UserProperties *properties);
