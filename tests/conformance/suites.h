/* The conformance program's suites: which trials are made. */
#pragma once

#include "trial.h"

typedef struct {
    int64_t device;
    int64_t type;      /* -1 for all */
    const char *route; /* a list with commas, or null for all */
    int64_t max_size;  /* a whole matrix has at most its square of elements */
    int rounds;        /* members of each family in a batch */
    int sample;        /* take one shape, family or file in so many */
    int skip;          /* from this one on */
    bool all_layouts;  /* at every shape, rather than in turn */
    generator random;
    int64_t size;     /* 0 for the list of shapes */
    int64_t columns;  /* 0 for as many */
    int family;       /* or -1 for all */
    int64_t matrices; /* of the random suite */
} settings;

void run_families(settings *s);

/* Types, shapes, batches, families and scales from the seed. */
void run_random(settings *s);

/* The matrices in the folders stcollection and suitesparse of `folder`. */
void run_data(settings *s, const char *folder);
