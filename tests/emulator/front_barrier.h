/* src/gpu/cuda/front_barrier.h says what this means. */
#pragma once

#include "platform.h"

void front_barrier(int threads);
