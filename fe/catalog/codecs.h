/* fe/catalog/codecs.h: the stored form of each kind of record. One function both writes and reads it, so the
 * two cannot disagree. Fields are only ever added, under a test of the codec's format. For the *codecs.c
 * files; any thread. */
#pragma once
#include "fe/catalog/state.h"

/* cluster_codecs.c */
extern const RecordType BACKEND_RECORD, DROPPED_BACKEND_RECORD, DATABASE_RECORD, DROPPED_DATABASE_RECORD,
    GROUP_RECORD, MEMBER_RECORD, LINEAGE_RECORD, SCRUB_PROGRESS_RECORD;

/* table_codecs.c */
extern const RecordType PARTITION_RECORD, LAYOUT_RECORD, TABLE_RECORD, SUMMARIES_RECORD, FILE_RECORD,
    GARBAGE_RECORD;

/* account_codecs.c */
extern const RecordType ACCOUNT_RECORD, USER_PROPERTIES_RECORD;

/* load_codecs.c */
extern const RecordType LOAD_SPAN_RECORD, LABEL_RECORD, PREPARED_RECORD;

/* vault_codecs.c */
extern const RecordType VAULT_RECORD, OBJECT_RECORD;

/* workload_codecs.c */
extern const RecordType WORKLOAD_GROUP_RECORD, WORKLOAD_POLICY_RECORD;

/* Parts that several kinds of record have. */
void properties_codec(Codec *codec, Properties *properties);
void account_name_codec(Codec *codec, AccountName *name);
void catalog_table_codec(Codec *codec, void *record);
