#include "tuning/source.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "core/status.h"
#include "cpu/width.h"
#include "gpu/ports.h"
#include "tuning/text.h"

enum { LARGEST_FILE = 16 << 20 };

static_assert(sizeof __TIME__ > 1, "this keeps ccache off, which would not notice that a table has changed");
static const char built_in_cpu_table[] = {
#embed "../../tuning/cpu.txt" suffix(, 0)
};
static const char built_in_gpu_table[] = {
#embed "../../tuning/gpu.txt" suffix(, 0)
};

static void identify_cpu(device_identity *cpu)
{
    struct utsname system = {};
    uname(&system);
    const char *model = system.machine;
#ifdef __x86_64__
    unsigned brand[13] = {};
    for (size_t i = 0; i < 3; i++)
        __get_cpuid(0x80000002 + (unsigned)i, &brand[4 * i], &brand[4 * i + 1], &brand[4 * i + 2],
                    &brand[4 * i + 3]);
    model = (const char *)brand;
#endif
    find_vector_width();
    *cpu = (device_identity){.traits = {1, 1, 1, [VECTOR_BITS] = 128 << vector_width}};
    snprintf(cpu->name, sizeof cpu->name, "%.64s %d", model, 128 << vector_width);
}

/* Leaves the runs of letters and digits, with a dash between them. */
static void make_one_word(char *name)
{
    char *to = name;
    bool is_after_gap = false;
    for (const char *from = name; *from; from++) {
        const bool is_kept = isascii(*from) && isalnum(*from);
        if (is_kept && is_after_gap && to > name)
            *to++ = '-';
        is_after_gap = !is_kept;
        if (is_kept)
            *to++ = *from;
    }
    *to = '\0';
}

orthon_status stamp_table(tuning_table *t, int64_t device)
{
    if (device == ORTHON_HOST)
        identify_cpu(&t->device);
    else
        TRY(gpu_identify(device, &t->device));
    make_one_word(t->device.name);
    snprintf(t->release, sizeof t->release, "%s", ORTHON_VERSION);
    for (int i = 0; route_at(i); i++)
        if (is_timed(route_at(i), device) && t->route_count < MAX_TABLE_ROUTES)
            snprintf(t->routes[t->route_count++], NAME_BYTES, "%s", route_at(i)->name);
    return ORTHON_OK;
}

orthon_status user_table_path(const device_identity *device, char path[PATH_BYTES])
{
    static const char *const folders[][2] = {
        {"ORTHON_TUNING_DIR", ""}, {"XDG_CACHE_HOME", "/orthon"}, {"HOME", "/.cache/orthon"}};
    for (int i = 0; i < COUNT(folders); i++) {
        const char *base = getenv(folders[i][0]);
        if (base && *base &&
            snprintf(path, PATH_BYTES, "%s%s/%s.txt", base, folders[i][1], device->name) < PATH_BYTES)
            return ORTHON_OK;
    }
    return FAIL(ORTHON_FILE_ERROR, "there is no folder for tuning tables: set ORTHON_TUNING_DIR");
}

/* null and no complaint if there is no such file. */
static tuning_table *read_table(const char *path, complaint *fault)
{
    struct stat about;
    if (stat(path, &about) != 0)
        return nullptr;
    errno = S_ISDIR(about.st_mode) ? EISDIR : EFBIG;
    FILE *file = S_ISREG(about.st_mode) && about.st_size <= LARGEST_FILE ? fopen(path, "rbe") : nullptr;
    char *text = file ? malloc((size_t)about.st_size + 1) : nullptr;
    if (!text)
        snprintf(fault->text, sizeof fault->text, "it cannot be read: %m");
    tuning_table *t = text ? table_parse(text, fread(text, 1, (size_t)about.st_size, file), fault) : nullptr;
    free(text);
    if (file)
        fclose(file);
    return t;
}

static bool has_stamp_of(const tuning_table *t, const tuning_table *current)
{
    bool is_alike = strcmp(t->release, current->release) == 0 && t->route_count == current->route_count;
    for (int i = 0; i < current->route_count; i++)
        is_alike = is_alike && table_route(t, current->routes[i]) >= 0;
    return is_alike;
}

static tuning_table *read_user_table(const char *path, const tuning_table *current, complaint *fault)
{
    tuning_table *t = read_table(path, fault);
    if (!t)
        return nullptr;
    if (strcmp(t->device.name, current->device.name) != 0)
        snprintf(fault->text, sizeof fault->text, "it is for %s", t->device.name);
    else if (!has_stamp_of(t, current))
        snprintf(fault->text, sizeof fault->text,
                 "it is stale, as it timed the routes of another build (%s): tune again", t->release);
    else
        return t;
    table_free(t);
    return nullptr;
}

/* Half of a route's time is taken to go with the bandwidth of a multiprocessor, and half with its rate in
 * double precision. A CPU's routes gain from wider vectors about as the root of the width. */
static void scale_to(tuning *t, const device_identity *device)
{
    float ratios[TRAIT_COUNT];
    for (int i = 0; i < TRAIT_COUNT; i++)
        ratios[i] = (float)device->traits[i] / (float)t->times->device.traits[i];
    t->crowding = 1 / ratios[MULTIPROCESSORS];
    t->slowdown = (1 + ratios[MULTIPROCESSORS] / ratios[BANDWIDTH]) / 2 / sqrtf(ratios[VECTOR_BITS]);
    t->float64_slowdown = (1 + ratios[FLOAT64_COST]) / 2;
}

static void take_built_in(tuning *t, bool is_cpu)
{
    const char *text = is_cpu ? built_in_cpu_table : built_in_gpu_table;
    complaint fault;
    t->times = table_parse(text, strlen(text), &fault);
}

static void find_table(tuning *t, int64_t device)
{
    tuning_table current = {};
    char path[PATH_BYTES] = "";
    complaint fault = {""};
    const bool is_known = stamp_table(&current, device) == ORTHON_OK;
    if (is_known && user_table_path(&current.device, path) == ORTHON_OK)
        t->times = read_user_table(path, &current, &fault);
    if (t->times) {
        snprintf(t->origin, sizeof t->origin, "Measured on %s, in %.380s.", current.device.name, path);
        return;
    }
    take_built_in(t, device == ORTHON_HOST);
    if (!t->times || !is_known)
        return;
    const bool is_alike = strcmp(t->times->device.name, current.device.name) == 0;
    if (!is_alike)
        scale_to(t, &current.device);
    snprintf(t->origin, sizeof t->origin,
             is_alike ? "Built in for %s." : "Estimated for %s from the built-in table.",
             current.device.name);
    if (fault.text[0])
        append_text(t->origin, sizeof t->origin, " %.200s is not used: %s.", path, fault.text);
}

enum { ANY_GPU = ORTHON_CUDA(MAX_GPUS) };

/* Threads that come at once each load it, and the first to finish is believed. */
const tuning *tuning_for(int64_t device)
{
    static const tuning none = {.origin = "None, for want of memory."};
    static _Atomic(const tuning *) settled[ANY_GPU + 1];
    const tuning *known = settled[device];
    if (known)
        return known;

    tuning *t = malloc(sizeof *t);
    if (t) {
        *t = none;
        t->crowding = t->slowdown = t->float64_slowdown = 1;
        if (device == ANY_GPU)
            take_built_in(t, false);
        else
            find_table(t, device);
    }
    for (int i = 0; t && t->times && route_at(i); i++)
        t->slots[i] = is_timed(route_at(i), device) ? table_route(t->times, route_at(i)->name) : -1;
    if (t && t->times)
        table_complete(t->times);
    if (!atomic_compare_exchange_strong(&settled[device], &known, t ? t : &none) && t) {
        table_free(t->times);
        free(t);
    }
    return settled[device];
}

const tuning *tuning_for_any_gpu(void)
{
    return tuning_for(ANY_GPU);
}
