/* The tuning parameters of the bulge chase and of its back-transformation, for a type's number. */
#pragma once

#include "core/common.h"

/* The diagonals of the band beside its main one: 32 or 64. */
#define CHASE_WIDTH(type) ((type) == ORTHON_FLOAT32 ? 64 : 32)
