/* fe/session/processlist.h: information_schema.processlist. On a statement thread. */
#pragma once
#include "fe/statements/command.h"

#define PROCESS_TITLES "ID:int USER:exact HOST DB:exact COMMAND TIME:int STATE INFO FE CURRENT_CONNECTED"
void list_processes(Listing *listing, const Command *command);
