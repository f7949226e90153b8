/* The tuning parameters of the bulge chase and of its back-transformation, for a type's number. */
#pragma once

#include "core/common.h"

/* The diagonals of the band beside its main one: 32 or 64. */
#define CHASE_WIDTH(type) ((type) == ORTHON_FLOAT32 ? 64 : 32)

/* The columns that a block carries through the reflectors: a multiple of 16, up to 128. */
#define CHASE_SLAB(type) 64

/* The windows of the band whose reflectors it applies in one pass over those columns. */
#define CHASE_PASS_WINDOWS(type) ((type) == ORTHON_COMPLEX128 ? 1 : (type) == ORTHON_FLOAT64 ? 3 : 2)
