/* src/gpu/cuda/short_warps.h, emulated. */
#pragma once

#include "platform.h"

void leave_warp(void);
