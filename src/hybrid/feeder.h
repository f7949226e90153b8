/* A feeder is a thread that takes chunks of host matrices to a GPU and brings their results back. */
#pragma once

#include "core/problem.h"

enum { MOST_UNDER_WAY = 2 };

typedef struct {
    problem (*next_chunk)(void *source); /* with an empty batch at the end */
    void *source;
    int64_t device;
    int copiers;   /* threads, itself among them */
    int under_way; /* chunks: with two, it copies one while the GPU solves the other */
} feeder;

orthon_status feed(const feeder *f);
