/* All numbers are whole, so that no locale changes them. */
#include "tuning/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "core/view.h"

enum { FORMAT = 1, LONGEST_LINE = 1024, LONGEST_STRETCH = 30 };
#define LARGEST_NUMBER ((int64_t)1 << 50)

static const char *const axis_names[AXIS_COUNT] = {"threads", "stretches", "sizes", "batches"};
static const char *const trait_names[TRAIT_COUNT] = {"multiprocessors", "gigabytes-a-second", "float64-cost",
                                                     "vector-bits"};

/* These bound the memory that a table can ask for. */
static const int most_points[AXIS_COUNT] = {4, 12, MAX_POINTS, 16};

typedef struct {
    const char *next, *end;
    int number; /* of the line */
    char line[LONGEST_LINE];
    char *rest; /* of the line */
    complaint *fault;
} reader;

[[gnu::format(printf, 2, 3)]] static bool complain(reader *r, const char *format, ...)
{
    if (r->fault->text[0])
        return false;
    const int length = snprintf(r->fault->text, sizeof r->fault->text, "line %d: ", r->number);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(r->fault->text + length, sizeof r->fault->text - (size_t)length, format, arguments);
    va_end(arguments);
    return false;
}

static const char SPACES[] = " \t\r";

static bool has_word(reader *r)
{
    r->rest += strspn(r->rest, SPACES);
    return *r->rest != '\0';
}

/* Empty at the end of the line. */
static const char *next_word(reader *r)
{
    has_word(r);
    const char *word = r->rest;
    r->rest += strcspn(word, SPACES);
    if (*r->rest)
        *r->rest++ = '\0';
    return word;
}

/* Goes to the next line that has more than a comment. */
static bool next_line(reader *r)
{
    if (has_word(r))
        return complain(r, "\"%.24s\" is one word too many", next_word(r));
    while (r->next < r->end) {
        const char *line_end = memchr(r->next, '\n', (size_t)(r->end - r->next));
        const size_t length = (size_t)((line_end ? line_end : r->end) - r->next);
        r->number++;
        if (length >= LONGEST_LINE || memchr(r->next, '\0', length))
            return complain(r, "it is too long, or is not UTF-8 text");
        r->rest = memcpy(r->line, r->next, length);
        r->line[length] = '\0';
        r->line[strcspn(r->line, "#")] = '\0';
        r->next += length + (line_end != nullptr);
        if (has_word(r))
            return true;
    }
    return complain(r, "the table stops before its line \"end\"");
}

static bool start_line(reader *r, const char *keyword)
{
    const char *word = next_line(r) ? next_word(r) : "";
    return strcmp(word, keyword) == 0 || complain(r, "expected \"%s\", not \"%.24s\"", keyword, word);
}

static bool word_to_number(reader *r, const char *word, int64_t least, int64_t most, int64_t *number)
{
    char *end = nullptr;
    *number = strtoll(word, &end, 10);
    return (*word && !*end && *number >= least && *number <= most) ||
           complain(r, "expected a whole number from %" PRId64 " to %" PRId64 ", not \"%.24s\"", least, most,
                    word);
}

static bool read_number(reader *r, int64_t *number)
{
    return word_to_number(r, next_word(r), 1, LARGEST_NUMBER, number);
}

static bool read_name(reader *r, char *name, size_t size)
{
    const char *word = next_word(r);
    return (*word && snprintf(name, size, "%s", word) < (int)size) ||
           complain(r, "expected a name of under %zu characters, not \"%.24s\"", size, word);
}

static bool read_axis(reader *r, int a, axis *along)
{
    if (!start_line(r, axis_names[a]))
        return false;
    int64_t least = a == STRETCHES ? -LONGEST_STRETCH : 1;
    do {
        int64_t *point = &along->points[along->count];
        if (!word_to_number(r, next_word(r), least, a == STRETCHES ? LONGEST_STRETCH : 1 << 20, point))
            return false;
        least = *point + 1 + (a == STRETCHES ? 0 : *point / 1024); /* the logarithms must differ */
    } while (++along->count < most_points[a] && has_word(r));
    return true;
}

static bool read_head(reader *r, tuning_table *t)
{
    int64_t format = 0;
    if (!start_line(r, "orthon-tuning") || !read_number(r, &format))
        return false;
    if (format != FORMAT)
        return complain(r, "the format %" PRId64 " is that of a later release", format);
    bool is_sound = start_line(r, "device") && read_name(r, t->device.name, sizeof t->device.name);
    for (int i = 0; i < TRAIT_COUNT; i++)
        is_sound = is_sound && start_line(r, trait_names[i]) && read_number(r, &t->device.traits[i]);
    is_sound = is_sound && start_line(r, "link");
    for (int i = 0; i < LINK_COUNT; i++)
        is_sound = is_sound && read_number(r, &t->link[i]);
    is_sound = is_sound && start_line(r, "stamp") && read_name(r, t->release, sizeof t->release);
    while (is_sound && t->route_count < MAX_TABLE_ROUTES && has_word(r))
        is_sound = read_name(r, t->routes[t->route_count++], NAME_BYTES);
    for (int a = 0; a < AXIS_COUNT; a++)
        is_sound = is_sound && read_axis(r, a, &t->axes[a]);
    return is_sound;
}

static bool read_point(reader *r, const tuning_table *t, int a, int *at)
{
    int64_t point = 0;
    if (!word_to_number(r, next_word(r), -LONGEST_STRETCH, LARGEST_NUMBER, &point))
        return false;
    for (*at = 0; *at < t->axes[a].count; ++*at)
        if (t->axes[a].points[*at] == point)
            return true;
    return complain(r, "%" PRId64 " is not among the %s", point, axis_names[a]);
}

/* The rest of a line that starts with `first`. */
static bool read_series(reader *r, const tuning_table *t, const char *first, series *s)
{
    const char *type = next_word(r);
    const char *route = next_word(r);
    *s = (series){0, 0, table_route(t, route)};
    while (s->workload < WORKLOAD_COUNT && strcmp(first, workloads[s->workload].name) != 0)
        s->workload++;
    while (s->type < TYPE_COUNT && strcmp(type, type_name(s->type)) != 0)
        s->type++;
    if (s->workload == WORKLOAD_COUNT)
        return complain(r, "\"%.24s\" is no operation", first);
    if (s->type == TYPE_COUNT)
        return complain(r, "\"%.24s\" is no type", type);
    return s->route >= 0 || complain(r, "\"%.24s\" is not a route of the stamp", route);
}

static bool read_times(reader *r, tuning_table *t, series s)
{
    grid_point point = {};
    int64_t time = 0;
    if (s.route < 0)
        return complain(r, "times come before any operation");
    for (int a = 0; a < BATCHES; a++)
        if (!read_point(r, t, a, &point.at[a]))
            return false;
    do {
        if (!isnan(table_get(t, s, point)))
            return complain(r, "an earlier line has these times too");
        if (!read_number(r, &time) || !(table_set(t, s, point, (double)time) || complain(r, "out of memory")))
            return false;
    } while (++point.at[BATCHES] < t->axes[BATCHES].count && has_word(r));
    return true;
}

static bool read_body(reader *r, tuning_table *t)
{
    series s = {.route = -1};
    while (next_line(r)) {
        if (isdigit((unsigned char)*r->rest)) {
            if (!read_times(r, t, s))
                return false;
            continue;
        }
        const char *first = next_word(r);
        if (strcmp(first, "end") == 0)
            return true;
        if (!read_series(r, t, first, &s))
            return false;
    }
    return false;
}

tuning_table *table_parse(const char *text, size_t length, complaint *fault)
{
    static const char BYTE_ORDER_MARK[] = "\xEF\xBB\xBF";
    const size_t skipped = length >= 3 && memcmp(text, BYTE_ORDER_MARK, 3) == 0 ? 3 : 0;
    reader r = {.next = text + skipped, .end = text + length, .fault = fault};
    r.rest = r.line;
    fault->text[0] = '\0';
    tuning_table *t = table_new();
    if (t ? read_head(&r, t) && read_body(&r, t) : complain(&r, "out of memory"))
        return t;
    table_free(t);
    return nullptr;
}

static void write_numbers(FILE *file, const char *keyword, const int64_t *numbers, int count)
{
    fputs(keyword, file);
    for (int i = 0; i < count; i++)
        fprintf(file, " %" PRId64, numbers[i]);
    fputc('\n', file);
}

static void write_series(const tuning_table *t, series s, FILE *file)
{
    fprintf(file, "%s %s %s\n", workloads[s.workload].name, type_name(s.type), t->routes[s.route]);
    const int sizes = t->axes[SIZES].count;
    const int stretches = t->axes[STRETCHES].count;
    for (int row = 0; row < t->axes[THREADS].count * stretches * sizes; row++) {
        grid_point point = {{row / sizes / stretches, row / sizes % stretches, row % sizes, 0}};
        int64_t numbers[BATCHES + MAX_POINTS];
        for (int a = 0; a < BATCHES; a++)
            numbers[a] = t->axes[a].points[point.at[a]];
        for (int *b = &point.at[BATCHES]; *b < t->axes[BATCHES].count && !isnan(table_get(t, s, point));
             ++*b) {
            const double time = fmax(table_get(t, s, point), 1);
            const double unit = pow(10, fmax(floor(log10(time)) - 2, 0));
            numbers[BATCHES + *b] = llround(round(time / unit) * unit);
        }
        if (point.at[BATCHES] > 0)
            write_numbers(file, "", numbers, BATCHES + point.at[BATCHES]);
    }
}

void table_write(const tuning_table *t, FILE *file)
{
    fprintf(file, "orthon-tuning %d\ndevice %s\n", FORMAT, t->device.name);
    for (int i = 0; i < TRAIT_COUNT; i++)
        write_numbers(file, trait_names[i], &t->device.traits[i], 1);
    write_numbers(file, "link", t->link, LINK_COUNT);
    fprintf(file, "stamp %s", t->release);
    for (int i = 0; i < t->route_count; i++)
        fprintf(file, " %s", t->routes[i]);
    fputc('\n', file);
    for (int a = 0; a < AXIS_COUNT; a++)
        write_numbers(file, axis_names[a], t->axes[a].points, t->axes[a].count);
    fputs(
        "# Under each operation, type and route: threads, stretch, size, and nanoseconds for the batches.\n",
        file);
    for (series s = {0, 0, 0}; s.workload < WORKLOAD_COUNT; s.workload++)
        for (s.type = 0; s.type < TYPE_COUNT; s.type++)
            for (s.route = 0; s.route < t->route_count; s.route++)
                if (t->times[s.workload][s.type][s.route])
                    write_series(t, s, file);
    fputs("end\n", file);
}
