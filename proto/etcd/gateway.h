/* proto/etcd/gateway.h: JSON to and from whichever member of etcd answers. For etcd.c. Any thread that may
 * block. */
#pragma once
#include "proto/etcd/etcd.h"
#include <jansson.h>

Str gateway_prefix(const Etcd *etcd);

/* Takes over `request`. The caller releases *answer, which may be NULL if it is not wanted. */
MUST_USE Status gateway_call(Etcd *etcd, const char *path, json_t *request, int64_t deadline, json_t **answer,
                             Error *err);

/* The same for an answer that goes on, from one member; it ends as etcd_watch does. */
typedef Status GatewayListener(void *context, const json_t *message, Error *err);
MUST_USE Status gateway_stream(Etcd *etcd, const char *path, json_t *request, GatewayListener *listener,
                               void *context, Error *err);
