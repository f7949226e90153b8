#include "hybrid/transfer.h"

#include <stdlib.h>
#include <string.h>

#include "core/pool.h"
#include "core/view.h"
#include "gpu/ports.h"
#include "hybrid/outcome.h"

/* The host's array in the order of the mirror, with the last axis as long as the strides allow. */
typedef struct {
    char *data, *mirror;
    int64_t counts[3], strides[3]; /* in bytes */
    int64_t element, total, piece; /* bytes */
    int64_t device;
    direction way;
    outcome *result;
} transfer_job;

static bool goes_by_rows(const orthon_view *view)
{
    return llabs(view->column_stride) <= llabs(view->row_stride);
}

orthon_view take_mirror(arena *scratch, const orthon_view *like, int64_t device)
{
    void *memory = arena_take(scratch, like->batch * like->rows * like->columns * element_bytes(like->type));
    return (goes_by_rows(like) ? orthon_row_major : orthon_column_major)(
        memory, like->type, device, like->batch, like->rows, like->columns);
}

static void lengthen_lines(transfer_job *job)
{
    for (int a = 1; a >= 0; a--) {
        if (job->counts[2] == 1)
            job->strides[2] = job->strides[a];
        else if (job->counts[a] > 1 && job->strides[a] != job->counts[2] * job->strides[2])
            return;
        job->counts[2] *= job->counts[a];
        job->counts[a] = 1;
    }
}

static inline void move(const transfer_job *job, char *in_array, char *in_buffer, int64_t bytes)
{
    memcpy(job->way == TO_GPU ? in_buffer : in_array, job->way == TO_GPU ? in_array : in_buffer,
           (size_t)bytes);
}

/* Between the buffer and the elements that the mirror has from `first` on. */
static void move_elements(const transfer_job *job, char *buffer, int64_t first, int64_t count)
{
    const int64_t element = job->element;
    const int64_t stride = job->strides[2];
    int64_t line = first / job->counts[2];
    for (int64_t place = first % job->counts[2]; count > 0; line++, place = 0) {
        char *in_array = job->data + line / job->counts[1] * job->strides[0] +
                         line % job->counts[1] * job->strides[1] + place * stride;
        const int64_t run = MIN(count, job->counts[2] - place);
        if (stride == element)
            move(job, in_array, buffer, run * element);
        for (int64_t i = 0; stride != element && i < run; i++)
            for (int64_t word = 0; word < element; word += 4)
                move(job, in_array + i * stride + word, buffer + i * element + word, 4);
        buffer += run * element;
        count -= run;
    }
}

static orthon_status move_piece(const transfer_job *job, int64_t first, int64_t end)
{
    port *through = NULL;
    TRY(gpu_open_port(job->device, &through));
    orthon_status status = ORTHON_OK;
    for (; status == ORTHON_OK && first < end; first += through->bytes) {
        const int64_t bytes = MIN(through->bytes, end - first);
        if (job->way == TO_HOST)
            status = gpu_copy(&through->q, through->buffer, job->mirror + first, (size_t)bytes);
        if (status == ORTHON_OK)
            move_elements(job, through->buffer, first / job->element, bytes / job->element);
        if (job->way == TO_GPU)
            status = gpu_copy(&through->q, job->mirror + first, through->buffer, (size_t)bytes);
    }
    gpu_close_port(through);
    return status;
}

static void take_piece(const void *shared_job, int seat, int64_t number)
{
    (void)seat;
    const transfer_job *job = shared_job;
    if (job->result->status == ORTHON_OK)
        note_outcome(job->result,
                     move_piece(job, number * job->piece, MIN((number + 1) * job->piece, job->total)));
}

/* Pieces are whole pages, so that threads do not fault on the same ones. */
orthon_status transfer(const orthon_view *host, const orthon_view *mirror, direction way, int threads)
{
    enum { SMALLEST_PIECE = 256 << 10, LARGEST_PIECE = 2 << 20 };
    if (view_is_empty(host))
        return ORTHON_OK;
    const orthon_view v = goes_by_rows(host) ? *host : view_transposed(*host);
    const int64_t element = element_bytes(v.type);
    const int64_t total = v.batch * v.rows * v.columns * element;
    const int64_t piece = MIN(ROUND_UP(DIVIDE_UP(total, threads), SMALLEST_PIECE), LARGEST_PIECE);
    outcome result = {ORTHON_OK, ""};
    transfer_job job = {v.data,
                        mirror->data,
                        {v.batch, v.rows, v.columns},
                        {v.batch_stride * element, v.row_stride * element, v.column_stride * element},
                        element,
                        total,
                        piece,
                        mirror->device,
                        way,
                        &result};
    lengthen_lines(&job);
    const int64_t pieces = DIVIDE_UP(total, piece);
    pool_run(&(pool_loop){take_piece, &job, pieces, ONE_AT_A_TIME, (int)MIN(pieces, threads)});
    return report_outcome(&result);
}
