#include "suites.h"

#include <glob.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "data_files.h"
#include "support/check.h"
#include "support/families.h"

/* Both sides of every boundary between kernels, size classes, groups of columns and LAPACK's methods. */
static const int64_t shapes[][2] = {
    {0, 0},     {1, 1},     {2, 2},     {3, 3},     {4, 4},     {5, 5},    {7, 7},    {8, 8},    {9, 9},
    {12, 12},   {13, 13},   {16, 16},   {17, 17},   {24, 24},   {25, 25},  {26, 26},  {31, 31},  {32, 32},
    {33, 33},   {64, 64},   {65, 65},   {128, 128}, {130, 130}, {3, 0},    {0, 3},    {40, 0},   {0, 40},
    {2, 1},     {1, 3},     {4, 3},     {2, 4},     {5, 1},     {5, 4},    {3, 8},    {16, 4},   {4, 16},
    {9, 8},     {17, 9},    {12, 20},   {32, 2},    {1, 32},    {32, 31},  {25, 32},  {33, 1},   {33, 32},
    {32, 33},   {60, 3},    {3, 60},    {41, 5},    {13, 70},   {50, 16},  {128, 32}, {32, 128}, {34, 33},
    {33, 70},   {150, 40},  {256, 4},   {257, 4},   {17, 2},    {4000, 3}, {400, 17}, {3, 2000}, {97, 97},
    {129, 129}, {193, 193}, {256, 256}, {257, 257},
};

static const orthon_operation operations[] = {ORTHON_EIGH, ORTHON_SVD_THIN, ORTHON_SVD_FULL,
                                              ORTHON_QR_REDUCED, ORTHON_QR_COMPLETE};

typedef void trial_check(trial t, const sample *samples);

/* Square factors are left out where they are the thin ones, or dwarf them. */
static bool is_worth_trying(orthon_operation operation, int64_t m, int64_t n)
{
    const bool is_long = MAX(m, n) > (MIN(m, n) <= 32 ? 300 : 2500);
    return operation == ORTHON_SVD_FULL      ? m != n && !is_long
           : operation == ORTHON_QR_COMPLETE ? m > n && !is_long
                                             : true;
}

/* LAPACK's Jacobi takes so long that it gets larger matrices only by name. */
static bool is_wanted(const settings *s, trial t)
{
    const bool is_slow =
        s->device == ORTHON_HOST && is_listed(t.route, "jacobi") && t.shape.m * t.shape.n > 1200;
    return (s->route ? is_listed(t.route, s->route) : !is_slow) && route_takes(t);
}

/* Applies `run` for every operation that suits the samples, and every route that takes them. Layouts and
 * triangles go round from one trial to the next. */
static void on_every_route(const settings *s, family_shape f, const sample *samples, int64_t batch,
                           trial_check *run)
{
    static int turn;
    for (int i = 0; i < COUNT(operations); i++) {
        if (is_eigh(operations[i]) != f.is_hermitian || !is_worth_trying(operations[i], f.m, f.n))
            continue;
        trial t = {{operations[i], f.type, s->device, batch, f.m, f.n, ROW_MAJOR, ROW_MAJOR, ORTHON_LOWER},
                   nullptr};
        for (int number = 0; (t.route = orthon_route_name(operations[i], number)); number++) {
            if (!is_wanted(s, t))
                continue;
            for (int pass = 0; pass < (s->all_layouts ? LAYOUT_COUNT : 1); pass++, turn++) {
                t.shape.input_layout = turn % LAYOUT_COUNT;
                t.shape.output_layout = (turn + turn / LAYOUT_COUNT) % LAYOUT_COUNT;
                t.shape.triangle = f.is_hermitian && turn / 3 % 2 ? ORTHON_UPPER : ORTHON_LOWER;
                run(t, samples);
            }
        }
    }
}

static void free_samples(sample *samples, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        matrix_free(samples[i].a);
    free(samples);
}

/* `count` members of so many families from `first` on, mixed. */
static sample *members(settings *s, family_shape f, int first, int families, int count)
{
    sample *samples = calloc((size_t)count, sizeof *samples);
    for (int i = 0; i < count; i++) {
        const int family = (first + i % families) % family_count();
        snprintf(samples[i].name, sizeof samples[i].name, "%s", family_name(family));
        samples[i].a = family_member(family, f, &s->random);
    }
    return samples;
}

/* Whether a route that is wanted takes such matrices. */
static bool has_route(const settings *s, family_shape f)
{
    for (int i = 0; i < COUNT(operations); i++) {
        trial t = {{operations[i], f.type, s->device, 1, f.m, f.n, ROW_MAJOR, ROW_MAJOR, ORTHON_LOWER},
                   nullptr};
        for (int number = 0; (t.route = orthon_route_name(operations[i], number)); number++)
            if (is_eigh(operations[i]) == f.is_hermitian && is_wanted(s, t))
                return true;
    }
    return false;
}

static void run_shape(settings *s, family_shape f)
{
    if (!has_route(s, f))
        return;
    const int batch = s->rounds * family_count() + 1;
    sample *mixed = members(s, f, 0, family_count(), batch);
    on_every_route(s, f, mixed, batch, check_accuracy);
    on_every_route(s, f, mixed, 10, check_isolation);
    on_every_route(s, f, mixed, 1, check_accuracy);
    free_samples(mixed, batch);

    enum { GAUSSIAN_BATCH = 8 };
    if (MIN(f.m, f.n) >= 32) {
        sample *gaussians = members(s, f, GAUSSIAN, 1, GAUSSIAN_BATCH);
        on_every_route(s, f, gaussians, GAUSSIAN_BATCH, check_against_lapack);
        free_samples(gaussians, GAUSSIAN_BATCH);
    }
}

/* Large matrices take too much memory and time to be mixed. */
static void run_each_family(settings *s, family_shape f)
{
    for (int family = s->skip; family < family_count() && has_route(s, f); family += s->sample) {
        if (s->family >= 0 && family != s->family)
            continue;
        sample *samples = members(s, f, family, 1, s->rounds);
        on_every_route(s, f, samples, s->rounds, check_accuracy);
        if (family == GAUSSIAN && MIN(f.m, f.n) >= 32)
            on_every_route(s, f, samples, s->rounds, check_against_lapack);
        free_samples(samples, s->rounds);
    }
}

static bool wants_type(const settings *s, int64_t type)
{
    return s->type < 0 || s->type == type;
}

void run_families(settings *s)
{
    for (int64_t type = 0; type < TYPE_COUNT; type++) {
        if (!wants_type(s, type))
            continue;
        if (s->size > 0) {
            const int64_t n = s->columns ? s->columns : s->size;
            if (n == s->size)
                run_each_family(s, (family_shape){type, n, n, true});
            run_each_family(s, (family_shape){type, s->size, n, false});
            continue;
        }
        /* When shapes are sampled, each type gets others. */
        for (int64_t i = (type + s->skip) % s->sample; i < COUNT(shapes); i += s->sample) {
            const int64_t m = shapes[i][0];
            const int64_t n = shapes[i][1];
            if (m * n > s->max_size * s->max_size)
                continue;
            if (m == n)
                run_shape(s, (family_shape){type, m, n, true});
            run_shape(s, (family_shape){type, m, n, false});
        }
    }
}

/* From 1 to `most`, with every power of two as likely. */
static int64_t log_uniform(generator *g, int64_t most)
{
    return MIN((int64_t)pow((double)most + 1, uniform(g)), most);
}

static family_shape random_shape(settings *s)
{
    generator *g = &s->random;
    const int64_t type = s->type < 0 ? (int64_t)(TYPE_COUNT * uniform(g)) : s->type;
    const int64_t k = log_uniform(g, s->max_size);
    const int64_t longer = k - 1 + log_uniform(g, MIN(s->max_size * s->max_size / k - k + 1, 200 * k));
    const double form = uniform(g);
    if (form < 0.6)
        return (family_shape){type, k, k, form < 0.4};
    return form < 0.85 ? (family_shape){type, longer, k, false} : (family_shape){type, k, longer, false};
}

/* Anywhere in the type's range where the norm is finite, and the rounding errors are not subnormal. */
static void scale_at_random(matrix a, int64_t type, generator *g)
{
    const int reach = type_is_double(type) ? 960 : 96;
    matrix_scale(a, (int)(reach * (2 * uniform(g) - 1)) - matrix_exponent(a));
}

void run_random(settings *s)
{
    enum { LARGEST_BATCH = 2000 };
    int64_t made = 0;
    while (made < s->matrices) {
        const family_shape f = random_shape(s);
        const int64_t fitting = MAX(4 * s->max_size * s->max_size / (f.m * f.n), 1);
        const int batch =
            s->rounds * (int)log_uniform(&s->random, MIN(MIN(fitting, LARGEST_BATCH), s->matrices - made));
        sample *samples = members(s, f, (int)(family_count() * uniform(&s->random)), family_count(), batch);
        for (int i = 0; i < batch; i++)
            if (uniform(&s->random) < 0.5)
                scale_at_random(samples[i].a, f.type, &s->random);
        on_every_route(s, f, samples, batch, check_accuracy);
        free_samples(samples, batch);
        made += batch;
    }
}

/* Square blocks of `size` along the diagonal, or for size 0 the whole matrix; each as it is and rotated. */
static void run_blocks(settings *s, const char *name, data_matrix data, int64_t size, int64_t type)
{
    enum { MAX_BLOCKS = 4 };
    const int64_t m = size ? size : data.a.rows;
    const int64_t n = size ? size : data.a.columns;
    const family_shape shapes_of_data[] = {{type, m, n, true}, {type, m, n, false}};
    if (!(data.is_hermitian && has_route(s, shapes_of_data[0])) && !has_route(s, shapes_of_data[1]))
        return;
    const int64_t spare = MIN(data.a.rows - m, data.a.columns - n);
    const int64_t blocks = MIN(spare / n + 1, MAX_BLOCKS);
    sample *samples = calloc((size_t)(2 * blocks), sizeof *samples);
    for (int64_t b = 0; b < 2 * blocks; b++) {
        const int64_t first = spare * (b / 2) / MAX(blocks - 1, 1);
        const matrix a = samples[b].a = matrix_new(m, n);
        for (int64_t at = 0; at < m * n; at++)
            a.at[at] = AT(data.a, first + at % m, first + at / m);
        matrix_scale(a, -matrix_exponent(a)); /* some leave float32's range */
        if (b % 2)
            matrix_rotate(a, data.is_hermitian, type_is_complex(type), &s->random);
        snprintf(samples[b].name, sizeof samples[b].name, "%s from %d%s", name, (int)first,
                 b % 2 ? ", rotated" : "");
    }
    if (data.is_hermitian)
        on_every_route(s, shapes_of_data[0], samples, 2 * blocks, check_accuracy);
    on_every_route(s, shapes_of_data[1], samples, 2 * blocks, check_accuracy);
    free_samples(samples, 2 * blocks);
}

/* Most of the files are too large for the small routes, so those get blocks of them. */
static void run_file(settings *s, const char *path)
{
    static const int64_t block_sizes[] = {4, 11, 32};
    const data_matrix data = read_data_file(path);
    const char *name = strrchr(path, '/') + 1;
    for (int64_t type = 0; type < TYPE_COUNT; type++) {
        if (!wants_type(s, type) || (data.is_complex && !type_is_complex(type)))
            continue;
        if (data.a.rows * data.a.columns <= s->max_size * s->max_size)
            run_blocks(s, name, data, 0, type);
        for (int i = 0; i < COUNT(block_sizes); i++)
            if (block_sizes[i] < MIN(data.a.rows, data.a.columns))
                run_blocks(s, name, data, block_sizes[i], type);
    }
    matrix_free(data.a);
}

void run_data(settings *s, const char *folder)
{
    char pattern[4096];
    snprintf(pattern, sizeof pattern, "%s/{stcollection/*.dat,suitesparse/*.mtx}", folder);
    glob_t files;
    if (glob(pattern, GLOB_BRACE, nullptr, &files) != 0)
        give_up("no files match %s", pattern);
    for (size_t i = (size_t)s->skip; i < files.gl_pathc; i += (size_t)s->sample)
        run_file(s, files.gl_pathv[i]);
    globfree(&files);
}
