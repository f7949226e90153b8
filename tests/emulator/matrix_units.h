/* src/gpu/cuda/matrix_units.h says what each name means. */
#pragma once

#include "platform.h"

void multiply_doubles(double sums[4], const double a[4], const double b[2]);
