#include "proto/rpc/workload.h"

static void fraction_codec(Codec *codec, double *fraction)
{
    codec_f64(codec, fraction);
    codec_require(codec, *fraction >= 0 && *fraction <= 1);
}

void workload_rule_codec(Codec *codec, WorkloadRule *rule)
{
    codec_u64(codec, &rule->id);
    codec_u64(codec, &rule->version);
    codec_str(codec, &rule->name);
    codec_u32(codec, &rule->cpu.weight);
    fraction_codec(codec, &rule->cpu.limit);
    fraction_codec(codec, &rule->memory);
    codec_bool(codec, &rule->overcommits);
    codec_u64(codec, &rule->scan_bytes_per_second);
    codec_u64(codec, &rule->vault_bytes_per_second);
    fraction_codec(codec, &rule->reserved_memory);
}

void workload_rules_message(Codec *codec, void *message)
{
    WorkloadRules *rules = message;
    CODEC_LIST(codec, rules);
    FOR_EACH (rule, *rules)
        workload_rule_codec(codec, rule);
}

static void query_usage_codec(Codec *codec, QueryUsage *usage)
{
    codec_u64(codec, &usage->query);
    codec_u64(codec, &usage->workload);
    codec_bool(codec, &usage->writes);
    codec_u64(codec, &usage->micros);
    codec_u64(codec, &usage->cpu_micros);
    codec_u64(codec, &usage->scan_rows);
    codec_u64(codec, &usage->scan_bytes);
    codec_u64(codec, &usage->memory);
    codec_u64(codec, &usage->peak_memory);
    codec_u64(codec, &usage->sent_bytes);
    codec_u64(codec, &usage->sent_rows);
}

void usage_message(Codec *codec, void *message)
{
    BackendUsage *used = message;
    CODEC_LIST(codec, &used->queries);
    FOR_EACH (usage, used->queries)
        query_usage_codec(codec, usage);
    CODEC_LIST(codec, &used->workloads);
    FOR_EACH (usage, used->workloads) {
        codec_u64(codec, &usage->workload);
        codec_u64(codec, &usage->memory);
        codec_u64(codec, &usage->cpu_micros);
        codec_f64(codec, &usage->cpu_share);
        codec_f64(codec, &usage->scan_bytes_per_second);
    }
}
