/* Holding one route to the contract on one batch of matrices. */
#pragma once

#include "support/call.h"

typedef struct {
    char name[64];
    matrix a;
} sample;

typedef struct {
    call_shape shape; /* an operation with vectors; its values-only form is run too */
    const char *route;
} trial;

/* Ways to damage a result on purpose, which show that the checks can fail. */
typedef enum {
    SPOIL_NOTHING,
    SPOIL_VALUE,
    SPOIL_VECTOR,
    SPOIL_NAN,
    SPOIL_SIGN,
    SPOIL_GUARD,
    SPOIL_COUNT
} spoil;

extern const char *const spoil_names[SPOIL_COUNT];
extern spoil spoiled;

/* The largest errors so far, as fractions of the gate. */
typedef struct {
    double residual, orthogonality, gap;
} worst_errors;

extern worst_errors worst;
extern char worst_case[256];

/* Whether a list with commas has the word. */
bool is_listed(const char *word, const char *list);

bool route_takes(trial t);

/* Checks the gate, the form of the results, the guard bands, and that the input is unchanged. */
void check_accuracy(trial t, const sample *samples);

/* Checks that matrices with a NaN or an infinity get NaN results and their info, and that neither they nor
 * the contents of the workspace change a bit of the others. */
void check_isolation(trial t, const sample *samples);

/* Checks that the mean errors are at most 3 times those of LAPACK's routine of the same method. */
void check_against_lapack(trial t, const sample *samples);
