#include "fe/statements/workloads/workload_properties.h"
#include "fe/statements/schema/properties.h"
#include "sql/types/convert.h"
#include <math.h>

typedef enum { UNIT_COUNT, UNIT_PERCENT, UNIT_SWITCH } Unit;

enum {
    UNSETS = 1,     /* -1 is allowed too */
    SUMMED = 2,     /* the groups that share a backend may have 100 between them */
    INTERNAL = 4,   /* it tunes Doris's internals */
    FRACTIONAL = 8, /* and above its least value */
};

#define RATE_MAX 9e18

/* clang-format off */
static const struct {
    const char *key;
    Unit unit;
    double min, max;
    unsigned flags;
    const char *older_key;
} PROPERTIES[WORKLOAD_SETTING_COUNT] = {
    [WORKLOAD_CPU_SHARE]       = {"cpu_share",                UNIT_COUNT,   1, 10000,     UNSETS, NULL},
    [WORKLOAD_MEMORY_LIMIT]    = {"memory_limit",             UNIT_PERCENT, 0, 100,       UNSETS | SUMMED | FRACTIONAL, NULL},
    [WORKLOAD_OVERCOMMITS]     = {"enable_memory_overcommit", UNIT_SWITCH,  0, 1,         0, NULL},
    [WORKLOAD_MAX_CONCURRENCY] = {"max_concurrency",          UNIT_COUNT,   0, INT32_MAX, 0, NULL},
    [WORKLOAD_MAX_QUEUE_SIZE]  = {"max_queue_size",           UNIT_COUNT,   0, INT32_MAX, 0, NULL},
    [WORKLOAD_QUEUE_TIMEOUT]   = {"queue_timeout",            UNIT_COUNT,   0, INT32_MAX, 0, NULL},
    [WORKLOAD_CPU_HARD_LIMIT]  = {"cpu_hard_limit",           UNIT_PERCENT, 1, 100,       UNSETS | SUMMED, NULL},
    [WORKLOAD_SCAN_THREADS]    = {"scan_thread_num",          UNIT_COUNT,   1, INT32_MAX, UNSETS | INTERNAL, NULL},
    [WORKLOAD_MAX_REMOTE_SCAN_THREADS] = {"max_remote_scan_thread_num", UNIT_COUNT, 1, INT32_MAX, UNSETS | INTERNAL, NULL},
    [WORKLOAD_MIN_REMOTE_SCAN_THREADS] = {"min_remote_scan_thread_num", UNIT_COUNT, 1, INT32_MAX, UNSETS | INTERNAL, NULL},
    [WORKLOAD_LOW_WATERMARK]   = {"memory_low_watermark",     UNIT_PERCENT, 1, 100,       INTERNAL, "spill_threshold_low_watermark"},
    [WORKLOAD_HIGH_WATERMARK]  = {"memory_high_watermark",    UNIT_PERCENT, 1, 100,       INTERNAL, "spill_threshold_high_watermark"},
    [WORKLOAD_READ_RATE]       = {"read_bytes_per_second",    UNIT_COUNT,   1, RATE_MAX,  UNSETS, NULL},
    [WORKLOAD_REMOTE_READ_RATE] = {"remote_read_bytes_per_second", UNIT_COUNT, 1, RATE_MAX, UNSETS, NULL},
    [WORKLOAD_MIN_CPU]         = {"min_cpu_percent",          UNIT_PERCENT, 0, 100,       SUMMED, NULL},
    [WORKLOAD_MAX_CPU]         = {"max_cpu_percent",          UNIT_PERCENT, 1, 100,       0, NULL},
    [WORKLOAD_MIN_MEMORY]      = {"min_memory_percent",       UNIT_PERCENT, 0, 100,       SUMMED, NULL},
    [WORKLOAD_MAX_MEMORY]      = {"max_memory_percent",       UNIT_PERCENT, 1, 100,       0, NULL},
};
/* clang-format on */

typedef struct {
    WorkloadSetting first, second;
} Pair;

/* The first may not be above the second. */
static const Pair ORDERED[] = {{WORKLOAD_LOW_WATERMARK, WORKLOAD_HIGH_WATERMARK},
                               {WORKLOAD_MIN_CPU, WORKLOAD_MAX_CPU},
                               {WORKLOAD_MIN_MEMORY, WORKLOAD_MAX_MEMORY}};

/* An older property, and the one of Doris 4.0 for it. Setting either puts the other back to its default. */
static const Pair RIVALS[] = {{WORKLOAD_CPU_SHARE, WORKLOAD_MIN_CPU},
                              {WORKLOAD_CPU_HARD_LIMIT, WORKLOAD_MAX_CPU},
                              {WORKLOAD_MEMORY_LIMIT, WORKLOAD_MAX_MEMORY}};

Str workload_property_format(WorkloadSetting setting, double value, Arena *arena)
{
    Unit unit = PROPERTIES[setting].unit;
    if (unit == UNIT_SWITCH)
        return value != 0 ? STR("true") : STR("false");
    return str_format(arena, unit == UNIT_PERCENT && value >= 0 ? "%g%%" : "%.0f", value);
}

static Status read_number(WorkloadSetting setting, Property given, double *out, Error *err)
{
    __typeof__(*PROPERTIES) *property = &PROPERTIES[setting];
    bool fractional = property->flags & FRACTIONAL, unsets = property->flags & UNSETS;
    Str text = str_trim(given.value);
    if (property->unit == UNIT_PERCENT && text.length > 0 && text.data[text.length - 1] == '%')
        text.length--;
    Value value;
    *out = value_parse(type_of(TYPE_DOUBLE), text, &value) == CONVERTED ? value.real : NAN;
    bool suits = fractional ? *out > property->min : *out >= property->min && *out == floor(*out);
    if ((suits && *out <= property->max) || (unsets && *out == -1))
        return OK;
    return fail(err, ERR_INVALID, "Property %s must be a %s %s %.0f %s %.0f%s, not '%.*s'", property->key,
                property->unit == UNIT_PERCENT ? "percentage" : "whole number", fractional ? "above" : "from",
                property->min, fractional ? "and up to" : "to", property->max, unsets ? ", or -1" : "",
                STR_ARG(given.value));
}

static Status set_value(Command *command, WorkloadSetting setting, Property given, WorkloadGroup *group,
                        Error *err)
{
    if (PROPERTIES[setting].unit == UNIT_SWITCH) {
        bool on;
        TRY(property_bool(given, &on, err));
        group->settings[setting] = on;
        return OK;
    }
    TRY(read_number(setting, given, &group->settings[setting], err));
    if (PROPERTIES[setting].flags & INTERNAL)
        warn_no_effect(command, given);
    WorkloadGroup defaults = workload_group_make(group->name, group->scope);
    for (const Pair *pair = RIVALS; pair < RIVALS + COUNT_OF(RIVALS); pair++) {
        WorkloadSetting rival = setting == pair->first ? pair->second : pair->first;
        if (setting == pair->first || setting == pair->second)
            group->settings[rival] = defaults.settings[rival];
    }
    return OK;
}

static Status set_property_of(Command *command, Property given, WorkloadGroup *group, Error *err)
{
    if (str_is(given.key, "tag"))
        return tags_parse(given.value, command->arena, &group->tags, err);
    for (WorkloadSetting setting = 0; setting < WORKLOAD_SETTING_COUNT; setting++) {
        const char *older_key = PROPERTIES[setting].older_key;
        if (str_is(given.key, PROPERTIES[setting].key) || (older_key && str_is(given.key, older_key)))
            return set_value(command, setting, given, group, err);
    }
    return fail(err, ERR_INVALID, "Property %.*s is not supported", STR_ARG(given.key));
}

Status workload_properties_set(Command *command, Properties given, WorkloadGroup *group, Error *err)
{
    if (given.count == 0)
        return fail(err, ERR_INVALID, "Workload group properties can't be empty");
    FOR_EACH (property, given) {
        TRY(property_check(given, property, err));
        TRY(set_property_of(command, *property, group, err));
    }
    for (const Pair *pair = ORDERED; pair < ORDERED + COUNT_OF(ORDERED); pair++)
        if (group->settings[pair->first] > group->settings[pair->second])
            return fail(err, ERR_INVALID, "%s (%g%%) cannot be greater than %s (%g%%)",
                        PROPERTIES[pair->first].key, group->settings[pair->first],
                        PROPERTIES[pair->second].key, group->settings[pair->second]);
    if (group->tags.count > 0 && str_equal(group->name, NORMAL_GROUP))
        return fail(err, ERR_INVALID, "Workload group normal serves every backend, and cannot have a tag");
    return OK;
}

/* Those of its scope that have the tag or, if that is empty, have none. */
static WorkloadGroups sharers(const Snapshot *state, Str scope, Str tag, Arena *arena)
{
    WorkloadGroups all = snapshot_workload_groups(state, (Str){0}, arena), found = {0};
    FOR_EACH (group, all)
        if (str_equal((*group)->scope, scope) &&
            (tag.length > 0 ? tags_contain((*group)->tags, tag) : (*group)->tags.count == 0))
            LIST_PUSH(arena, &found, *group);
    if (tag.length == 0 && !snapshot_workload_group(state, NORMAL_GROUP, scope))
        LIST_PUSH(arena, &found, snapshot_workload_group(state, NORMAL_GROUP, DEFAULT_TAG));
    return found;
}

static Status check_sums(WorkloadGroups groups, Error *err)
{
    const double rounding = 1e-6;
    for (WorkloadSetting setting = 0; setting < WORKLOAD_SETTING_COUNT; setting++) {
        double sum = 0;
        FOR_EACH (group, groups)
            sum += MAX((*group)->settings[setting], 0);
        if (PROPERTIES[setting].flags & SUMMED && sum > 100 + rounding)
            return fail(err, ERR_INVALID,
                        "The sum of all workload group %s cannot be greater than 100.0%%, and would be %g%%",
                        PROPERTIES[setting].key, sum);
    }
    return OK;
}

Status workload_properties_check_sums(const Snapshot *state, const WorkloadGroup *group, Arena *arena,
                                      Error *err)
{
    FOR_EACH (tag, group->tags)
        TRY(check_sums(sharers(state, group->scope, *tag, arena), err));
    return group->tags.count > 0 ? OK : check_sums(sharers(state, group->scope, (Str){0}, arena), err);
}
