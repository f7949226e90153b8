#include "hybrid/transfer.h"

#include <string.h>
#include <sys/mman.h>
#ifdef __x86_64__
#include <emmintrin.h>
#endif

#include "core/pool.h"
#include "core/view.h"
#include "hybrid/mirror.h"

enum { SMALLEST_PIECE = 128 << 10, LINE = 64, PAGE = 4096, HUGE_PAGE = 2 << 20 };

typedef enum { PACKING, UNPACKING } direction;

/* A host array in the order of its mirror, with the last axis as long as the strides allow. */
typedef struct {
    char *data;
    int64_t element, counts[3], strides[3]; /* in bytes */
} lines;

/* Bytes `first` to `end` of a shipment, in pieces. */
typedef struct {
    const shipment *s;
    char *buffer;
    int64_t first, end, piece;
    direction way;
} segment;

static int64_t bytes_of(const orthon_view *view)
{
    return view->batch * view->rows * view->columns * element_bytes(view->type);
}

void add_to_shipment(shipment *s, const orthon_view *host, const orthon_view *mirror)
{
    if (view_is_empty(host))
        return;
    s->start = s->count ? s->start : mirror->data;
    s->arrays[s->count] = *host;
    s->offsets[s->count] = (char *)mirror->data - s->start;
    s->bytes = s->offsets[s->count++] + bytes_of(host);
}

static lines lines_of(const orthon_view *view)
{
    const orthon_view v = is_mirrored_by_rows(view) ? *view : view_transposed(*view);
    const int64_t element = element_bytes(v.type);
    lines l = {v.data,
               element,
               {v.batch, v.rows, v.columns},
               {v.batch_stride * element, v.row_stride * element, v.column_stride * element}};
    for (int a = 1; a >= 0; a--) {
        if (l.counts[2] == 1)
            l.strides[2] = l.strides[a];
        else if (l.counts[a] > 1 && l.strides[a] != l.counts[2] * l.strides[2])
            break;
        l.counts[2] *= l.counts[a];
        l.counts[a] = 1;
    }
    return l;
}

/* The GPU reads lines that a core's cache holds at half the speed, so long runs go past it. */
static void copy_past_cache(char *to, const char *from, int64_t bytes)
{
    int64_t done = 0;
#ifdef __x86_64__
    if (bytes >= PAGE) {
        memcpy(to, from, (size_t)(done = (int64_t)(-(uintptr_t)to % LINE)));
        for (; done + (int64_t)sizeof(__m128i) <= bytes; done += (int64_t)sizeof(__m128i))
            _mm_stream_si128((__m128i *)(to + done), _mm_loadu_si128((const __m128i *)(from + done)));
        _mm_sfence();
    }
#endif
    memcpy(to + done, from + done, (size_t)(bytes - done));
}

static inline void move(direction way, char *in_array, char *in_buffer, int64_t bytes)
{
    if (way == PACKING)
        copy_past_cache(in_buffer, in_array, bytes);
    else
        memcpy(in_array, in_buffer, (size_t)bytes);
}

/* Between the buffer and the elements that the mirror has from `first` on. */
static void move_elements(direction way, const lines *l, char *buffer, int64_t first, int64_t count)
{
    const int64_t element = l->element;
    const int64_t stride = l->strides[2];
    int64_t line = first / l->counts[2];
    for (int64_t place = first % l->counts[2]; count > 0; line++, place = 0) {
        char *in_array = l->data + line / l->counts[1] * l->strides[0] + line % l->counts[1] * l->strides[1] +
                         place * stride;
        const int64_t run = MIN(count, l->counts[2] - place);
        if (stride == element)
            move(way, in_array, buffer, run * element);
        for (int64_t i = 0; stride != element && i < run; i++)
            for (int64_t word = 0; word < element; word += 4)
                move(way, in_array + i * stride + word, buffer + i * element + word, 4);
        buffer += run * element;
        count -= run;
    }
}

static void move_piece(const void *job, int, int64_t number)
{
    const segment *g = job;
    for (int i = 0; i < g->s->count; i++) {
        const int64_t offset = g->s->offsets[i];
        const int64_t first = MAX(g->first + number * g->piece, offset);
        const int64_t end =
            MIN(MIN(g->first + (number + 1) * g->piece, g->end), offset + bytes_of(&g->s->arrays[i]));
        const lines l = lines_of(&g->s->arrays[i]);
        if (first < end)
            move_elements(g->way, &l, g->buffer + (first - g->first), (first - offset) / l.element,
                          (end - first) / l.element);
    }
}

static segment segment_at(const shipment *s, int64_t number, direction way)
{
    const int64_t half = s->through->bytes / 2;
    const int64_t first = number * half;
    const int64_t end = MIN(first + half, s->bytes);
    const int64_t piece = ROUND_UP(DIVIDE_UP(end - first, s->threads), SMALLEST_PIECE);
    return (segment){s, s->through->buffer + number % 2 * half, first, end, piece, way};
}

static void run_pieces(void (*work)(const void *, int, int64_t), const void *job, int64_t pieces, int threads)
{
    pool_run(&(pool_loop){work, job, pieces, ONE_AT_A_TIME, (int)MIN(pieces, threads)});
}

static void move_segment(const segment *g)
{
    run_pieces(move_piece, g, DIVIDE_UP(g->end - g->first, g->piece), g->s->threads);
}

static orthon_status start_copy(const segment *g)
{
    const queue *q = &g->s->through->q;
    char *mirror = g->s->start + g->first;
    if (g->first >= g->end)
        return ORTHON_OK;
    return g->way == PACKING ? gpu_start_copy(q, mirror, g->buffer, (size_t)(g->end - g->first))
                             : gpu_start_copy(q, g->buffer, mirror, (size_t)(g->end - g->first));
}

orthon_status send_shipment(const shipment *s)
{
    for (int64_t number = 0; number * (s->through->bytes / 2) < s->bytes; number++) {
        const segment g = segment_at(s, number, PACKING);
        move_segment(&g);
        if (number > 0)
            TRY(gpu_finish(&s->through->q)); /* which frees the other half */
        TRY(start_copy(&g));
    }
    return ORTHON_OK;
}

/* The pages of a packed array that lie in one huge page. If this fails, they fault when they are written. */
static void populate(const void *job, int, int64_t number)
{
    const lines *l = job;
    const int64_t before = (int64_t)((uintptr_t)l->data % HUGE_PAGE);
    const int64_t first = MAX(number * HUGE_PAGE, ROUND_UP(before, PAGE));
    const int64_t end = MIN((number + 1) * HUGE_PAGE, before + l->counts[2] * l->element);
    if (first < end)
        madvise(l->data + (first - before), (size_t)(end - first), MADV_POPULATE_WRITE);
}

/* Results are mostly fresh memory, and the threads that unpack a segment would all wait for one huge page. */
orthon_status order_shipment(const shipment *s)
{
    const segment g = segment_at(s, 0, UNPACKING);
    TRY(start_copy(&g));
    for (int i = 0; i < s->count; i++) {
        const lines l = lines_of(&s->arrays[i]);
        const int64_t bytes = bytes_of(&s->arrays[i]);
        if (l.counts[2] * l.strides[2] == bytes && bytes >= HUGE_PAGE && s->threads > 1)
            run_pieces(populate, &l, bytes / HUGE_PAGE + 2, s->threads);
    }
    return ORTHON_OK;
}

orthon_status receive_shipment(const shipment *s)
{
    for (int64_t number = 0; number * (s->through->bytes / 2) < s->bytes; number++) {
        const segment g = segment_at(s, number, UNPACKING);
        const segment next = segment_at(s, number + 1, UNPACKING);
        TRY(gpu_finish(&s->through->q));
        TRY(start_copy(&next));
        move_segment(&g);
    }
    return ORTHON_OK;
}
