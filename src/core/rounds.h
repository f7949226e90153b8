/* Running a chosen route. A long call on host arrays goes in rounds, between which its caller hears of the
 * progress and may cancel. The rounds are the same whether anyone listens or not. */
#pragma once

#include "core/choice.h"

/* The bytes of the call's arena. */
size_t rounds_bytes(choice c, const queue *q, const problem *p);

orthon_status run_in_rounds(const orthon_context *context, choice c, const queue *q, const problem *p);
