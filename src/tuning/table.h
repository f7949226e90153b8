/* A tuning table: the times of one device's routes on a grid of problems, and from them a prediction for any
 * problem. */
#pragma once

#include "core/problem.h"

enum { MAX_POINTS = 32, MAX_TABLE_ROUTES = 32, NAME_BYTES = 24, DEVICE_NAME_BYTES = 96 };

/* A stretch s means m = 2^s n, and the size is the shorter side. */
enum { THREADS, STRETCHES, SIZES, BATCHES, AXIS_COUNT };

/* What is timed. Square factors are predicted from thin ones. R alone counts as the reduced QR, so that it
 * gets the same route and the same bits. */
typedef struct {
    const char *name;
    orthon_operation operation;
} workload;

enum { WORKLOAD_COUNT = 5 };
extern const workload workloads[WORKLOAD_COUNT];

/* The number of the problem's workload, or -1 if it has none. */
int workload_of(const problem *p);

/* What the estimate for another device goes by. Those that a kind of device lacks are 1. */
enum { MULTIPROCESSORS, BANDWIDTH, FLOAT64_COST, VECTOR_BITS, TRAIT_COUNT };

/* Moving host arrays to a GPU and their results back: the nanoseconds of a call, and of each MiB with one
 * thread and with enough of them. */
enum { LINK_LATENCY, LINK_ALONE, LINK_TOGETHER, LINK_COUNT };

typedef struct {
    char name[DEVICE_NAME_BYTES];
    int64_t traits[TRAIT_COUNT];
} device_identity;

typedef struct {
    int count;
    int64_t points[MAX_POINTS]; /* ascending */
    float logs[MAX_POINTS];     /* to base 2; for stretches the points themselves */
} axis;

typedef struct {
    device_identity device;
    char release[NAME_BYTES]; /* this and the routes are the stamp */
    int route_count;
    char routes[MAX_TABLE_ROUTES][NAME_BYTES];
    int64_t link[LINK_COUNT];
    axis axes[AXIS_COUNT];

    /* Logarithms of nanoseconds for the whole grid, with NaN where none was measured, or null. */
    float *times[WORKLOAD_COUNT][TYPE_COUNT][MAX_TABLE_ROUTES];
} tuning_table;

typedef struct {
    int workload, type, route;
} series;

typedef struct {
    int at[AXIS_COUNT];
} grid_point;

/* null if there is no memory. */
tuning_table *table_new(void);
void table_free(tuning_table *t);

/* The number of the route of that name, or -1. */
int table_route(const tuning_table *t, const char *name);

/* NaN if it has no time there. */
double table_get(const tuning_table *t, series s, grid_point point);

/* Fails only for want of memory. The axes must be complete. */
bool table_set(tuning_table *t, series s, grid_point point, double nanoseconds);

/* Extends what was measured to the whole grid. Only then can a table predict. */
void table_complete(tuning_table *t);

/* Where a problem lies in the grid. */
typedef struct {
    int corners;
    int offsets[1 << AXIS_COUNT];
    float weights[1 << AXIS_COUNT];
    float beyond; /* the logarithm of a factor for what lies outside the grid */
} location;

/* The problem must have entries. Its batch counts `crowding` times. */
location table_locate(const tuning_table *t, const problem *p, int threads, float crowding);

/* In seconds, or infinity for a route without times. */
double table_predict(const tuning_table *t, series s, const location *where);

/* The factor that takes a prediction from the turns (route.h) of the grid's points to the problem's own. */
double table_turns_factor(const tuning_table *t, const problem *p, int threads,
                          double (*turns)(const problem *p, int threads));
