/* Misuse and failed resources give a status and a message that names the cause, and leave the outputs alone.
 * Runs on the host, and on the GPU if there is one. */
#include <stdlib.h>
#include <string.h>

#include "support/call.h"
#include "support/check.h"
#include "support/families.h"

#define REFUSED(call, status, words) refused(call, status, words, __LINE__)

static void refused(orthon_status got, orthon_status expected, const char *words, int line)
{
    check(got == expected && strstr(orthon_message(), words), "line %d: status %d, \"%s\"", line, got,
          orthon_message());
}

static call gaussian_call(orthon_operation operation, int64_t device, int64_t m, int64_t n)
{
    const call c = call_new(
        (call_shape){operation, ORTHON_FLOAT64, device, 3, m, n, ROW_MAJOR, ROW_MAJOR, ORTHON_LOWER});
    generator g = {1};
    call_fill(&c, GAUSSIAN, &g);
    return c;
}

static bool is_untouched(const array *a)
{
    array_download(a);
    return (unsigned char)a->mirror[0] == 0xFF && memcmp(a->mirror, a->mirror + 1, a->bytes - 1) == 0;
}

/* Each test changes one field of a copy of a good call. */
#define WITH(field, value) (changed = c, changed.field = (value), call_run(&changed, nullptr))

static void test_views(int64_t device)
{
    call c = gaussian_call(ORTHON_SVD_THIN, device, 6, 5);
    call changed;
    REFUSED(WITH(a.view.type, 7), ORTHON_BAD_ARGUMENT, "a has the unknown type 7");
    REFUSED(WITH(a.view.device, -1), ORTHON_BAD_ARGUMENT, "a has the unknown device");
    REFUSED(WITH(a.view.rows, -1), ORTHON_BAD_ARGUMENT, "a has the negative size");
    REFUSED(WITH(a.view.data, nullptr), ORTHON_BAD_ARGUMENT, "a has elements, but its data is NULL");
    REFUSED(WITH(a.view.data, (char *)c.a.view.data + 4), ORTHON_BAD_ARGUMENT, "a is not aligned");
    REFUSED(WITH(a.view.batch, INT64_MAX), ORTHON_TOO_LARGE, "a is too large");
    REFUSED(WITH(a.view.rows, INT64_MAX / 4), ORTHON_TOO_LARGE, "a is too large");
    REFUSED(WITH(a.view.row_stride, INT64_MIN), ORTHON_TOO_LARGE, "of a overflows");
    REFUSED(WITH(left.view.batch_stride, INT64_MAX), ORTHON_TOO_LARGE, "of u overflows");
    REFUSED(WITH(left.view.columns, 4), ORTHON_BAD_ARGUMENT,
            "u must have the shape 3 x 6 x 5, but has 3 x 6 x 4");
    REFUSED(WITH(right.view.batch, 2), ORTHON_BAD_ARGUMENT, "vh must have the shape");
    REFUSED(WITH(values.view.type, ORTHON_FLOAT32), ORTHON_BAD_ARGUMENT,
            "values must be float64, but is float32");
    REFUSED(WITH(values.view.device, device + 1), ORTHON_BAD_ARGUMENT, "values is on GPU");
    REFUSED(WITH(left.view.batch_stride, 0), ORTHON_BAD_ARGUMENT, "strides of u make its elements overlap");
    REFUSED(WITH(left.view.data, c.a.view.data), ORTHON_BAD_ARGUMENT, "u overlaps a");
    REFUSED(WITH(values.view.data, (double *)c.left.view.data + 89), ORTHON_BAD_ARGUMENT,
            "values overlaps u");
    REFUSED(WITH(info.view.data, (float *)c.right.view.data + 1), ORTHON_BAD_ARGUMENT, "info overlaps vh");

    const orthon_view *a = &c.a.view;
    REFUSED(orthon_eigh(nullptr, a, ORTHON_LOWER, &c.values.view, nullptr, nullptr), ORTHON_BAD_ARGUMENT,
            "a must be square");
    REFUSED(orthon_eigh(nullptr, a, 2, &c.values.view, nullptr, nullptr), ORTHON_BAD_ARGUMENT, "triangle");
    REFUSED(orthon_svd(nullptr, nullptr, nullptr, &c.values.view, nullptr, nullptr), ORTHON_BAD_ARGUMENT,
            "a is NULL");
    REFUSED(orthon_svd(nullptr, a, nullptr, nullptr, nullptr, nullptr), ORTHON_BAD_ARGUMENT,
            "values is NULL");
    REFUSED(orthon_svd(nullptr, a, &c.left.view, &c.values.view, nullptr, nullptr), ORTHON_BAD_ARGUMENT,
            "vh is NULL");
    REFUSED(orthon_qr(nullptr, a, &c.left.view, nullptr, nullptr), ORTHON_BAD_ARGUMENT, "r is NULL");
    if (device != ORTHON_HOST) {
        REFUSED(WITH(a.view.data, array_element(&c.a, 0, 0, 0)), ORTHON_BAD_ARGUMENT,
                "a does not point to memory of GPU 0");
        REFUSED(WITH(info.view.data, c.info.mirror), ORTHON_BAD_ARGUMENT,
                "info does not point to memory of GPU 0");
    }
    CHECK(is_untouched(&c.left) && is_untouched(&c.values) && is_untouched(&c.right) &&
          is_untouched(&c.info));
    CHECK(call_run(&c, nullptr) == ORTHON_OK);
    call_free(&c);
}

static void *no_memory(void *, size_t, int64_t, void *)
{
    return nullptr;
}

static void never_called(void *, void *, int64_t, void *)
{
    check(false, "memory that was never allocated is released");
}

#define USING(...) call_run(&c, &(orthon_context){__VA_ARGS__})

static void test_contexts(int64_t device)
{
    call c = gaussian_call(ORTHON_SVD_THIN, device, 9, 6);
    orthon_plan plan;
    CHECK(orthon_explain(nullptr, ORTHON_SVD_THIN, &c.a.view, &plan) == ORTHON_OK &&
          plan.workspace_bytes > 0);
    array room = array_new(ORTHON_FLOAT32, device, 1, 1, (int64_t)plan.workspace_bytes / 4, ROW_MAJOR);

    REFUSED(USING(.workspace = room.view.data, .workspace_bytes = plan.workspace_bytes - 1),
            ORTHON_BAD_WORKSPACE, "workspace is too small");
    REFUSED(USING(.workspace = c.a.view.data, .workspace_bytes = 8), ORTHON_BAD_ARGUMENT,
            "workspace overlaps a");
    REFUSED(USING(.workspace_bytes = 8), ORTHON_BAD_ARGUMENT, "workspace is NULL");
    REFUSED(USING(.allocator = {no_memory, never_called, nullptr}), ORTHON_OUT_OF_MEMORY,
            "could not allocate");
    REFUSED(USING(.allocator = {no_memory, nullptr, nullptr}), ORTHON_BAD_ARGUMENT, "allocator needs both");
    REFUSED(USING(.threads = -1), ORTHON_BAD_ARGUMENT, "threads is negative");
    REFUSED(USING(.last_stage = 9), ORTHON_BAD_ARGUMENT, "last_stage");
    REFUSED(USING(.route = "ql"), ORTHON_BAD_ROUTE, "route \"ql\" is unknown");
    REFUSED(USING(.route = "thread"), ORTHON_BAD_ROUTE, "route \"thread\"");
    REFUSED(orthon_explain(nullptr, 99, &c.a.view, &plan), ORTHON_BAD_ARGUMENT, "operation is unknown");
    REFUSED(orthon_explain(nullptr, ORTHON_QR_R, &c.a.view, nullptr), ORTHON_BAD_ARGUMENT, "plan is NULL");
    CHECK(is_untouched(&c.left) && is_untouched(&c.values) && is_untouched(&c.right) &&
          is_untouched(&c.info));
    array_free(&room);
    call_free(&c);
}

static void test_absent_gpu(void)
{
    double data[3] = {};
    const int64_t device = ORTHON_CUDA(orthon_gpu_count());
    const orthon_view a = orthon_row_major(data, ORTHON_FLOAT64, device, 1, 1, 1);
    const orthon_view r = orthon_row_major(data + 1, ORTHON_FLOAT64, device, 1, 1, 1);
    REFUSED(orthon_qr(nullptr, &a, nullptr, &r, nullptr), ORTHON_NO_GPU, "GPU");
}

/* One broadcast element poses as a matrix that no memory holds. */
static void test_huge_matrix(void)
{
    const int64_t m = (int64_t)1 << 52;
    double data[2] = {1, 0};
    const orthon_view a = {data, ORTHON_FLOAT64, ORTHON_HOST, 1, m, 1, 0, 0, 0};
    const orthon_view r = orthon_row_major(data + 1, ORTHON_FLOAT64, ORTHON_HOST, 1, 1, 1);
    const orthon_status status = orthon_qr(nullptr, &a, nullptr, &r, nullptr);
    CHECK(status == ORTHON_OUT_OF_MEMORY ||
          (status == ORTHON_TOO_LARGE && strstr(orthon_message(), "32-bit")));
    orthon_plan plan;
    REFUSED(orthon_explain(nullptr, ORTHON_QR_COMPLETE, &a, &plan), ORTHON_TOO_LARGE, "q is too large");
}

/* Random layouts of two outputs in one buffer are refused exactly when they share an element. */
static void test_overlap(void)
{
    enum { SIZE = 256 };
    float input[12] = {};
    float buffer[SIZE];
    generator g = {2};
    int accepted = 0;
    for (int round = 0; round < 4000; round++) {
        const orthon_view a = orthon_row_major(input, ORTHON_FLOAT32, ORTHON_HOST, 2, 3, 2);
        orthon_view outputs[2] = {a, a};
        outputs[1].rows = 2;
        int uses[SIZE] = {};
        bool collides = false;
        for (int which = 0; which < 2; which++) {
            orthon_view *v = &outputs[which];
            const int64_t first = SIZE / 2 + (int64_t)(16 * uniform(&g));
            v->data = buffer + first;
            v->column_stride = (1 + (int64_t)(3 * uniform(&g))) * (uniform(&g) < 0.5 ? -1 : 1);
            v->row_stride = (6 + (int64_t)(4 * uniform(&g))) * (uniform(&g) < 0.5 ? -1 : 1);
            v->batch_stride = 27 + (int64_t)(9 * uniform(&g));
            for (int64_t at = 0; at < 4 * v->rows; at++)
                collides |= uses[first + at % 2 * v->batch_stride + at / 2 % 2 * v->column_stride +
                                 at / 4 * v->row_stride]++ > 0;
        }
        const orthon_status status = orthon_qr(nullptr, &a, &outputs[0], &outputs[1], nullptr);
        CHECK(status == (collides ? ORTHON_BAD_ARGUMENT : ORTHON_OK));
        accepted += status == ORTHON_OK;
    }
    CHECK(accepted > 400 && accepted < 3600);
}

static void test_functions(int64_t device)
{
    call c = gaussian_call(ORTHON_SVD_THIN, device, 5, 5);
    const orthon_view *a = &c.a.view;
    const orthon_view *x = &c.left.view;
    const orthon_view *other = &c.right.view;
    orthon_view tall = *a;
    orthon_view wide = *a;
    tall.columns = wide.rows = 4;
    REFUSED(orthon_inv(nullptr, &tall, x, nullptr), ORTHON_BAD_ARGUMENT,
            "a must be square for inv, but is 5 x 4");
    REFUSED(orthon_solve(nullptr, a, nullptr, x, nullptr), ORTHON_BAD_ARGUMENT, "b is NULL");
    REFUSED(orthon_solve(nullptr, a, &wide, x, nullptr), ORTHON_BAD_ARGUMENT,
            "b must have the shape 3 x 5 x 5");
    REFUSED(orthon_solve(nullptr, a, &tall, x, nullptr), ORTHON_BAD_ARGUMENT,
            "x must have the shape 3 x 5 x 4");
    REFUSED(orthon_solve(nullptr, a, x, x, nullptr), ORTHON_BAD_ARGUMENT, "x overlaps b");
    REFUSED(orthon_lu_solve(nullptr, x, other->data, a, x, nullptr), ORTHON_BAD_ARGUMENT, "x overlaps lu");
    REFUSED(orthon_lu_factor(nullptr, a, x, nullptr, nullptr), ORTHON_BAD_ARGUMENT,
            "pivots has elements, but");
    REFUSED(orthon_lu_factor(nullptr, a, x, x->data, nullptr), ORTHON_BAD_ARGUMENT, "lu overlaps pivots");
    REFUSED(orthon_cholesky(nullptr, a, (orthon_triangle)2, x, nullptr), ORTHON_BAD_ARGUMENT,
            "triangle is neither");
    REFUSED(orthon_det(nullptr, a, x, nullptr), ORTHON_BAD_ARGUMENT, "det must have the shape 3 x 1 x 1");
    REFUSED(orthon_hermitian_power(nullptr, a, ORTHON_LOWER, 1, -1, x, nullptr), ORTHON_BAD_ARGUMENT,
            "eps must be");
    REFUSED(orthon_polar(nullptr, &tall, 1, x, nullptr, nullptr), ORTHON_BAD_ARGUMENT, "real and square");
    REFUSED(orthon_matrix_rank(nullptr, a, -1, 0, nullptr, nullptr), ORTHON_BAD_ARGUMENT,
            "ranks has elements, but");
    REFUSED(orthon_inv(&(orthon_context){.route = "cores"}, a, x, nullptr), ORTHON_BAD_ROUTE, "is unknown");
    orthon_view two = c.values.view;
    two.rows = 2;
    REFUSED(orthon_partial_eigh(nullptr, a, ORTHON_LOWER, 4, &two, nullptr, nullptr), ORTHON_BAD_ARGUMENT,
            "2 values from number 4 on are asked for, but a has 5");
    REFUSED(orthon_partial_eigh(nullptr, a, ORTHON_LOWER, -1, &two, nullptr, nullptr), ORTHON_BAD_ARGUMENT,
            "from number -1");
    REFUSED(orthon_partial_eigh(nullptr, a, ORTHON_LOWER, 0, nullptr, x, nullptr), ORTHON_BAD_ARGUMENT,
            "values is NULL");
    REFUSED(orthon_partial_svd(nullptr, a, x, &two, other, nullptr), ORTHON_BAD_ARGUMENT,
            "u must have the shape 3 x 5 x 2");
    CHECK(orthon_partial_eigh(nullptr, a, ORTHON_LOWER, 3, &two, nullptr, nullptr) == ORTHON_OK);
    CHECK(orthon_partial_svd(nullptr, a, nullptr, &two, nullptr, nullptr) == ORTHON_OK);
    CHECK(is_untouched(&c.left));
    const orthon_view empty = orthon_row_major(nullptr, a->type, device, a->batch, 5, 0);
    CHECK(orthon_lu_factor(nullptr, &empty, &empty, nullptr, nullptr) == ORTHON_OK);
    CHECK(orthon_solve(nullptr, a, a, x, nullptr) == ORTHON_OK);
    CHECK(orthon_polar(nullptr, a, 1, x, nullptr, nullptr) == ORTHON_OK);
    call_free(&c);
}

int main(void)
{
    for (int64_t device = ORTHON_HOST; device <= MIN(orthon_gpu_count(), 1); device++) {
        test_views(device);
        test_contexts(device);
        test_functions(device);
    }
    test_absent_gpu();
    test_huge_matrix();
    test_overlap();
    return check_summary();
}
