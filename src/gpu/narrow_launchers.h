/* What kernels/narrow_qr.c offers. */
#pragma once

#include "gpu/launchers.h"

BEGIN_C

enum { NARROW_COLUMNS = 4, NARROW_ROWS = 256 };

/* 1 ≤ n ≤ NARROW_COLUMNS, n ≤ m ≤ NARROW_ROWS, an R of n rows, and a Q of n columns or none. */
launcher EACH_TYPE(narrow_qr);

END_C
