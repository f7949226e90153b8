/* The cases `cholesky` and `lu`, and their peers. */
#pragma once

#include "contender.h"

typedef struct {
    orthon_operation operation;
    int64_t type, device, batch, m, n;
    layout layout;
} factorization_case;

/* With `allocates`, the workspace is left to the library. */
measurement time_factorization(const factorization_case *c, const orthon_context *context, bool allocates);

/* The quicker of the vendor's batched routine and its routine for one matrix. On the CPU there are none. */
measurement time_factorization_peers(const factorization_case *c);
