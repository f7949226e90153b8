/* What the public calls for tasks (functions.c) need of the way that all calls go (api.c). */
#pragma once

#include "core/signature.h"

orthon_status call_task(const orthon_context *context, orthon_operation operation, task_arguments given);
