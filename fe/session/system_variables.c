/* The system variables, and the values that each accepts. Most are here because drivers ask for them. */
#include "fe/session/session.h"
#include "proto/config/options.h"
#include "sql/base/words.h"
#include "sql/types/convert.h"
#include "sql/types/time_zone.h"

#define QUOTED(number) QUOTED_EXPANDED(number)
#define QUOTED_EXPANDED(number) #number

enum { VARIABLE_TEXT_MAX = 4096 };

static bool is_listed(Str word, Words list)
{
    for (; *list; list++)
        if (str_is(word, *list))
            return true;
    return false;
}

/* Also takes a collation, by the character set that its name starts with. */
static Status check_character_set(Request *request, Str *value, Error *err)
{
    Str rest = *value, name = *value;
    str_split(&rest, '_', &name);
    if (str_is(name, "latin1")) /* what clients ask for when they have no locale */
        request_warn(request, ERR_UNKNOWN_CHARSET, "Text is always sent and read as UTF-8, not as latin1");
    else if (name.length > 0 && !is_listed(name, WORDS("utf8mb4", "utf8mb3", "utf8", "ascii", "binary")))
        return fail(err, ERR_UNKNOWN_CHARSET, "Unknown character set: '%.*s' (use utf8mb4)", STR_ARG(name));
    return OK;
}

static Status check_time_zone(Request *request, Str *value, Error *err)
{
    (void)request;
    if (value->length == 0)
        return fail(err, ERR_UNKNOWN_TIME_ZONE, "Unknown or incorrect time zone: ''");
    return time_zone_find(*value, &(TimeZone){0}, err);
}

static Status check_isolation(Request *request, Str *value, Error *err)
{
    *value = word_upper(*value, request->arena);
    if (is_listed(*value, WORDS("REPEATABLE-READ", "SERIALIZABLE")))
        request_warn(request, ERR_UNSUPPORTED, "Statements run at READ COMMITTED, whatever the level set");
    else if (!is_listed(*value, WORDS("READ-COMMITTED", "READ-UNCOMMITTED")))
        return fail(err, ERR_VARIABLE_VALUE, "it is not an isolation level");
    return OK;
}

static Status check_positive(Request *request, Str *value, Error *err)
{
    (void)request;
    return str_is(*value, "0") ? fail(err, ERR_VARIABLE_VALUE, "it must be at least 1") : OK;
}

/* In Doris, a partial update needs it off to add new keys, which here it always may. */
static Status check_insert_strict(Request *request, Str *value, Error *err)
{
    static const char WHY[] = "INSERT never drops a bad row; LOAD DATA can, with max_filter_ratio";
    if (!str_is(*value, "OFF"))
        return OK;
    if (!request->settings->partial_update)
        return fail(err, ERR_VARIABLE_VALUE, "%s", WHY);
    request_warn(request, ERR_UNSUPPORTED, "%s", WHY);
    return OK;
}

static Status check_concat_length(Request *request, Str *value, Error *err)
{
    (void)value, (void)err;
    request_warn(request, ERR_UNSUPPORTED,
                 "group_concat never cuts its result short, whatever the length set");
    return OK;
}

/* Small writes are always committed together, and are visible when they are acknowledged. */
static Status check_group_commit(Request *request, Str *value, Error *err)
{
    (void)request;
    return is_listed(*value, WORDS("off_mode", "sync_mode", "async_mode"))
               ? OK
               : fail(err, ERR_VARIABLE_VALUE, "it is not off_mode, sync_mode or async_mode");
}

static Status check_bypass(Request *request, Str *value, Error *err)
{
    if (str_is(*value, "OFF") || session_is_admin(request->session))
        return OK;
    return fail(err, ERR_PRIVILEGE_NEEDED,
                "Access denied; you need (at least one of) the ADMIN privilege(s) to bypass the queue");
}

static Status check_compute_group(Request *request, Str *value, Error *err)
{
    return session_check_compute_group(request->session, *value, err);
}

static Status check_sql_mode(Request *request, Str *value, Error *err)
{
    static const char *const WORKING[] = {"ANSI_QUOTES", "PIPES_AS_CONCAT", "NO_BACKSLASH_ESCAPES",
                                          "NO_AUTO_VALUE_ON_ZERO", NULL};
    /* These ask for what is always so, or concern what does not exist here. */
    static const char *const HARMLESS[] = {"ONLY_FULL_GROUP_BY",
                                           "STRICT_TRANS_TABLES",
                                           "STRICT_ALL_TABLES",
                                           "TRADITIONAL",
                                           "NO_ZERO_DATE",
                                           "NO_ZERO_IN_DATE",
                                           "ERROR_FOR_DIVISION_BY_ZERO",
                                           "NO_ENGINE_SUBSTITUTION",
                                           "NO_AUTO_CREATE_USER",
                                           "IGNORE_SPACE",
                                           "NO_DIR_IN_CREATE",
                                           "NO_UNSIGNED_SUBTRACTION",
                                           NULL};
    Str rest = *value, mode, modes = STR("");
    while (str_split(&rest, ',', &mode)) {
        mode = word_upper(str_trim(mode), request->arena);
        if (str_is(mode, "ANSI"))
            mode = STR("PIPES_AS_CONCAT,ANSI_QUOTES");
        else if (mode.length > 0 && !is_listed(mode, WORKING) && !is_listed(mode, HARMLESS))
            return fail(err, ERR_VARIABLE_VALUE, "the mode %.*s is not supported", STR_ARG(mode));
        if (mode.length > 0 && !strstr(modes.data, str_copy(request->arena, mode).data))
            modes =
                str_format(request->arena, "%s%s%.*s", modes.data, modes.length ? "," : "", STR_ARG(mode));
    }
    *value = modes;
    return OK;
}

/* clang-format off */
const SystemVariable system_variables[] = {
    {"auto_increment_increment",       "1",                  KIND_NUMBER, USE_READ_ONLY, 0, NULL},
    {"autocommit",                     "ON",                 KIND_SWITCH, USE_WORKS,     0, NULL},
    {"batch_size",                     "4096",               KIND_NUMBER, USE_IGNORED,   0, NULL},
    {"bypass_workload_group",          "OFF",                KIND_SWITCH, USE_WORKS,     0, check_bypass},
    {"character_set_client",           "utf8mb4",            KIND_TEXT,   USE_WORKS,     0, check_character_set},
    {"character_set_connection",       "utf8mb4",            KIND_TEXT,   USE_WORKS,     0, check_character_set},
    {"character_set_database",         "utf8mb4",            KIND_TEXT,   USE_READ_ONLY, 0, NULL},
    {"character_set_results",          "utf8mb4",            KIND_TEXT,   USE_WORKS,     0, check_character_set},
    {"character_set_server",           "utf8mb4",            KIND_TEXT,   USE_READ_ONLY, 0, NULL},
    {"character_set_system",           "utf8mb4",            KIND_TEXT,   USE_READ_ONLY, 0, NULL},
    {"collation_connection",           "utf8mb4_bin",        KIND_TEXT,   USE_WORKS,     0, check_character_set},
    {"collation_database",             "utf8mb4_bin",        KIND_TEXT,   USE_READ_ONLY, 0, NULL},
    {"collation_server",               "utf8mb4_bin",        KIND_TEXT,   USE_READ_ONLY, 0, NULL},
    {"compute_group",                  "",                   KIND_TEXT,   USE_SESSION_ONLY, 0, check_compute_group},
    {"default_storage_engine",         "OLAP",               KIND_TEXT,   USE_IGNORED,   0, NULL},
    {"div_precision_increment",        "4",                  KIND_NUMBER, USE_READ_ONLY, 0, NULL},
    {"enable_fallback_to_original_planner", "OFF",           KIND_SWITCH, USE_IGNORED,   0, NULL},
    {"enable_insert_strict",           "ON",                 KIND_SWITCH, USE_WORKS,     0, check_insert_strict},
    {"enable_nereids_planner",         "ON",                 KIND_SWITCH, USE_IGNORED,   0, NULL},
    {"enable_pipeline_engine",         "ON",                 KIND_SWITCH, USE_IGNORED,   0, NULL},
    {"enable_profile",                 "OFF",                KIND_SWITCH, USE_IGNORED,   0, NULL},
    {"enable_query_cache",             "OFF",                KIND_SWITCH, USE_IGNORED,   0, NULL},
    {"enable_spill",                   "ON",                 KIND_SWITCH, USE_IGNORED,   0, NULL},
    {"enable_sql_cache",               "OFF",                KIND_SWITCH, USE_IGNORED,   0, NULL},
    {"enable_unique_key_partial_update", "OFF",              KIND_SWITCH, USE_WORKS,     0, NULL},
    {"exec_mem_limit",                 "0",                  KIND_NUMBER, USE_WORKS,     0, NULL},
    {"foreign_key_checks",             "ON",                 KIND_SWITCH, USE_WORKS,     0, NULL},
    {"group_commit",                   "off_mode",           KIND_TEXT,   USE_WORKS,     0, check_group_commit},
    {"group_concat_max_len",           "67108864",           KIND_NUMBER, USE_WORKS,     0, check_concat_length},
    {"have_ssl",                       "YES",                KIND_TEXT,   USE_READ_ONLY, 0, NULL},
    {"information_schema_stats_expiry", "0",                 KIND_NUMBER, USE_WORKS,     0, NULL},
    {"init_connect",                   "",                   KIND_TEXT,   USE_READ_ONLY, 0, NULL},
    {"innodb_lock_wait_timeout",       "50",                 KIND_NUMBER, USE_WORKS,     TIMEOUT_SECONDS_MAX, NULL},
    {"insert_timeout",                 "14400",              KIND_NUMBER, USE_WORKS,     TIMEOUT_SECONDS_MAX, check_positive},
    {"interactive_timeout",            "28800",              KIND_NUMBER, USE_IGNORED,   0, NULL},
    {"license",                        "Apache-2.0",         KIND_TEXT,   USE_READ_ONLY, 0, NULL},
    {"local_infile",                   "ON",                 KIND_SWITCH, USE_IGNORED,   0, NULL},
    {"lower_case_table_names",         "0",                  KIND_NUMBER, USE_READ_ONLY, 0, NULL},
    {"max_allowed_packet",             QUOTED(MAX_ALLOWED_PACKET), KIND_NUMBER, USE_READ_ONLY, 0, NULL},
    {"max_connections",                "0",                  KIND_NUMBER, USE_READ_ONLY, 0, NULL},
    {"max_execution_time",             "0",                  KIND_NUMBER, USE_WORKS,     UINT32_MAX, NULL},
    {"max_prepared_stmt_count",        QUOTED(PREPARED_STATEMENTS_MAX), KIND_NUMBER, USE_READ_ONLY, 0, NULL},
    {"net_buffer_length",              "16384",              KIND_NUMBER, USE_READ_ONLY, 0, NULL},
    {"net_read_timeout",               "600",                KIND_NUMBER, USE_IGNORED,   0, NULL},
    {"net_write_timeout",              "600",                KIND_NUMBER, USE_IGNORED,   0, NULL},
    {"optimizer_switch",               "",                   KIND_TEXT,   USE_IGNORED,   0, NULL},
    {"parallel_fragment_exec_instance_num", "0",             KIND_NUMBER, USE_IGNORED,   0, NULL},
    {"parallel_pipeline_task_num",     "0",                  KIND_NUMBER, USE_IGNORED,   0, NULL},
    {"performance_schema",             "OFF",                KIND_SWITCH, USE_READ_ONLY, 0, NULL},
    {"port",                           "0",                  KIND_NUMBER, USE_READ_ONLY, 0, NULL},
    {"protocol_version",               "10",                 KIND_NUMBER, USE_READ_ONLY, 0, NULL},
    {"query_cache_size",               "0",                  KIND_NUMBER, USE_READ_ONLY, 0, NULL},
    {"query_cache_type",               "OFF",                KIND_TEXT,   USE_IGNORED,   0, NULL},
    {"query_tags",                     "",                   KIND_TEXT,   USE_WORKS,     0, NULL},
    {"query_timeout",                  "900",                KIND_NUMBER, USE_WORKS,     TIMEOUT_SECONDS_MAX, check_positive},
    {"read_only",                      "OFF",                KIND_SWITCH, USE_READ_ONLY, 0, NULL},
    {"runtime_filter_mode",            "GLOBAL",             KIND_TEXT,   USE_IGNORED,   0, NULL},
    {"runtime_filter_type",            "",                   KIND_TEXT,   USE_IGNORED,   0, NULL},
    {"session_track_schema",           "OFF",                KIND_SWITCH, USE_IGNORED,   0, NULL},
    {"session_track_system_variables", "",                   KIND_TEXT,   USE_IGNORED,   0, NULL},
    {"sql_auto_is_null",               "OFF",                KIND_SWITCH, USE_WORKS,     0, NULL},
    {"sql_mode",                       "ONLY_FULL_GROUP_BY,STRICT_TRANS_TABLES", KIND_TEXT, USE_WORKS, 0, check_sql_mode},
    {"sql_notes",                      "ON",                 KIND_SWITCH, USE_WORKS,     0, NULL},
    {"sql_quote_show_create",          "ON",                 KIND_SWITCH, USE_WORKS,     0, NULL},
    {"sql_safe_updates",               "OFF",                KIND_SWITCH, USE_WORKS,     0, NULL},
    {"sql_select_limit",               "18446744073709551615", KIND_NUMBER, USE_WORKS,   0, NULL},
    {"system_time_zone",               "UTC",                KIND_TEXT,   USE_READ_ONLY, 0, NULL},
    {"time_zone",                      "SYSTEM",             KIND_TEXT,   USE_WORKS,     0, check_time_zone},
    {"transaction_isolation",          "READ-COMMITTED",     KIND_TEXT,   USE_WORKS,     0, check_isolation},
    {"transaction_read_only",          "OFF",                KIND_SWITCH, USE_WORKS,     0, NULL},
    {"unique_checks",                  "ON",                 KIND_SWITCH, USE_WORKS,     0, NULL},
    {"version",                        MYSQL_VERSION,        KIND_TEXT,   USE_READ_ONLY, 0, NULL},
    {"version_comment",                "Bulkhead " BULKHEAD_VERSION, KIND_TEXT, USE_READ_ONLY, 0, NULL},
    {"wait_timeout",                   "28800",              KIND_NUMBER, USE_WORKS,     TIMEOUT_SECONDS_MAX, check_positive},
    {"workload_group",                 "",                   KIND_TEXT,   USE_WORKS,     0, NULL},
};
/* clang-format on */
const size_t system_variable_count = COUNT_OF(system_variables);
_Static_assert(COUNT_OF(system_variables) <= SYSTEM_VARIABLES_MAX, "a session has a slot for each");

Status system_variable_find(Str name, const SystemVariable **out, Error *err)
{
    if (str_is(name, "tx_isolation"))
        name = STR("transaction_isolation");
    else if (str_is(name, "tx_read_only"))
        name = STR("transaction_read_only");
    else if (str_is(name, "cloud_cluster"))
        name = STR("compute_group");
    for (*out = system_variables; *out < system_variables + system_variable_count; ++*out)
        if (str_is(name, (*out)->name))
            return OK;
    return fail(err, ERR_UNKNOWN_VARIABLE, "Unknown system variable '%.*s'", STR_ARG(name));
}

static Status check_kind(const SystemVariable *variable, Arena *arena, Str *text, Error *err)
{
    if (text->length > VARIABLE_TEXT_MAX || memchr(text->data, 0, text->length))
        return fail(err, ERR_VARIABLE_VALUE, "it is not a short text");
    if (variable->kind == KIND_SWITCH) {
        if (!is_listed(*text, WORDS("ON", "TRUE", "1", "OFF", "FALSE", "0")))
            return fail(err, ERR_VARIABLE_VALUE, "it must be ON or OFF");
        *text = is_listed(*text, WORDS("ON", "TRUE", "1")) ? STR("ON") : STR("OFF");
    } else if (variable->kind == KIND_NUMBER) {
        uint64_t number, max = variable->max ? variable->max : UINT64_MAX;
        if (!quantity_parse(*text, &number) || number > max)
            return fail(err, ERR_VARIABLE_VALUE, "it must be a whole number up to %" PRIu64, max);
        *text = str_format(arena, "%" PRIu64, number);
    }
    return OK;
}

Status system_variable_check(const SystemVariable *variable, Request *request, const Expr *value, Str *out,
                             Error *err)
{
    Value text = {.text = STR("")};
    if (value->value.null && variable->check != check_character_set)
        return fail(err, ERR_VARIABLE_VALUE, "Variable '%s' can't be set to the value of 'NULL'",
                    variable->name);
    if (!value->value.null)
        value_convert(value->type, value->value, type_of(TYPE_STRING), request->arena, &text);
    *out = text.text;
    Status status = check_kind(variable, request->arena, out, err);
    if (status == OK && variable->check)
        status = variable->check(request, out, err);
    if (status == ERR_VARIABLE_VALUE)
        return error_context(err, "Variable '%s' can't be set to the value of '%.*s'", variable->name,
                             (int)MIN(text.text.length, 200), text.text.data);
    return status;
}
