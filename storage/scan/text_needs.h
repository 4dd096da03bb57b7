/* storage/scan/text_needs.h: how much of a scan's texts is looked at, by it and by the operators above it. */
#pragma once
#include "sql/exec/operator.h"
#include "storage/segment/stand_ins.h"

/* For each column that the scan reads, in its arena. */
const TextNeed *text_needs_of_scan(const Operator *op);
