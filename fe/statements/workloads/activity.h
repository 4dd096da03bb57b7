/* fe/statements/workloads/activity.h: the statements and system tables that show pools, queues and running
 * queries. On a statement thread. */
#pragma once
#include "fe/statements/command.h"

/* show_pools.c */
CommandHandler show_resource_pools, reload_resource_pools;

#define RESOURCE_POOL_TITLES                                                                    \
    "POOL_NAME:exact PATH:exact MEMORY:real MEMORY_SHARE:real SELECTOR QUEUE_SELECTION_POLICY " \
    "WORKLOAD_GROUP_ID:int MAX_QUERY_MEMORY_PER_NODE:int MAX_ADMISSIBLE:int MAX_WAITING:int "   \
    "MAX_WAIT_TIMEOUT:int WAIT_FOR_PREFERRED_NODES RUNNING_QUERY_NUM:int WAITING_QUERY_NUM:int DEFINED_AT"
void list_resource_pools(Listing *listing, const Command *command);

#define WORKLOAD_QUEUE_TITLES                                                                     \
    "WORKLOAD_GROUP_ID:int WORKLOAD_GROUP_NAME:exact RESOURCE_GROUP:exact RUNNING_QUERY_NUM:int " \
    "WAITING_QUERY_NUM:int ADMITTED:int REFUSED:int TIMED_OUT:int WAIT_TIME_MS:int"
void list_workload_queues(Listing *listing, const Command *command);

/* show_activity.c */
CommandHandler show_query_profile;
uint64_t parse_query_id(Parser *parser);

#define ACTIVE_QUERY_TITLES                                                                  \
    "QUERY_ID QUERY_START_TIME:time QUERY_TIME_MS:int WORKLOAD_GROUP_ID:int DATABASE:exact " \
    "FRONTEND_INSTANCE QUEUE_START_TIME:time QUEUE_END_TIME:time QUERY_STATUS SQL"
void list_active_queries(Listing *listing, const Command *command);

#define ACTIVE_TASK_TITLES                                                                           \
    "BE_ID:int FE_HOST QUERY_ID TASK_TIME_MS:int TASK_CPU_TIME_MS:int SCAN_ROWS:int SCAN_BYTES:int " \
    "BE_PEAK_MEMORY_BYTES:int CURRENT_USED_MEMORY_BYTES:int SHUFFLE_SEND_BYTES:int "                 \
    "SHUFFLE_SEND_ROWS:int QUERY_TYPE"
void list_active_tasks(Listing *listing, const Command *command);

#define RESOURCE_USAGE_TITLES                                                        \
    "BE_ID:int WORKLOAD_GROUP_ID:int MEMORY_USAGE_BYTES:int CPU_USAGE_PERCENT:real " \
    "LOCAL_SCAN_BYTES_PER_SECOND:int REMOTE_SCAN_BYTES_PER_SECOND:int"
void list_resource_usage(Listing *listing, const Command *command);
