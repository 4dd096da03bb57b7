/* storage/command.h: `bulkhead be`. */
#pragma once
#include "proto/config/options.h"

extern const Command backend_command;
