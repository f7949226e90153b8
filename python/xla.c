#include "xla.h"

#include <fenv.h>
#include <stdbool.h>
#include <stdio.h>

#include "call.h"

/* XLA sorts attributes by name. */
enum { OPERATION, ROUTE, UPPER };
enum { MAX_ROUTE_NAME = 64 };

static XLA_FFI_Error *error_for(const XLA_FFI_CallFrame *frame, orthon_status status)
{
    XLA_FFI_Error_Create_Args error = {.struct_size = XLA_FFI_Error_Create_Args_STRUCT_SIZE,
                                       .message = orthon_message()};
    error.errc = status == ORTHON_OUT_OF_MEMORY  ? XLA_FFI_Error_Code_RESOURCE_EXHAUSTED
                 : status < ORTHON_OUT_OF_MEMORY ? XLA_FFI_Error_Code_INVALID_ARGUMENT
                                                 : XLA_FFI_Error_Code_INTERNAL;
    return frame->api->XLA_FFI_Error_Create(&error);
}

/* A type that the library lacks gets a number that it refuses. */
static int64_t type_of(const XLA_FFI_Buffer *buffer)
{
    switch (buffer->dtype) {
    case XLA_FFI_DataType_F32:
        return ORTHON_FLOAT32;
    case XLA_FFI_DataType_F64:
        return ORTHON_FLOAT64;
    case XLA_FFI_DataType_C64:
        return ORTHON_COMPLEX64;
    case XLA_FFI_DataType_C128:
        return ORTHON_COMPLEX128;
    default:
        return -1;
    }
}

static orthon_view view_of(const XLA_FFI_Buffer *buffer, bool is_matrix, int64_t device)
{
    const int64_t first = buffer->rank - (is_matrix ? 2 : 1);
    int64_t batch = 1;
    for (int64_t axis = 0; axis < first; axis++)
        batch *= buffer->dims[axis];
    return orthon_row_major(buffer->data, type_of(buffer), device, batch, buffer->dims[first],
                            is_matrix ? buffer->dims[first + 1] : 1);
}

static const void *scalar_attribute(const XLA_FFI_CallFrame *frame, int index)
{
    return ((const XLA_FFI_Scalar *)frame->attrs.attrs[index])->value;
}

static XLA_FFI_Error *decompose(const XLA_FFI_CallFrame *frame, orthon_context context, int64_t device)
{
    const int32_t operation = *(const int32_t *)scalar_attribute(frame, OPERATION);
    const orthon_triangle triangle =
        *(const bool *)scalar_attribute(frame, UPPER) ? ORTHON_UPPER : ORTHON_LOWER;
    const XLA_FFI_ByteSpan *name = frame->attrs.attrs[ROUTE];
    char route[MAX_ROUTE_NAME];
    if (name->len > 0) {
        snprintf(route, sizeof route, "%.*s", (int)name->len, name->ptr);
        context.route = route;
    }

    const bool is_qr = operation >= ORTHON_QR_REDUCED;
    const bool has[ARRAY_COUNT] = {[A] = true,
                                   [LEFT] = frame->rets.size > 1,
                                   [VALUES] = !is_qr,
                                   [RIGHT] = is_qr || frame->rets.size == 3};
    orthon_view views[ARRAY_COUNT];
    orthon_view *given[ARRAY_COUNT] = {NULL};
    for (int i = 0, result = 0; i < ARRAY_COUNT; i++) {
        if (!has[i])
            continue;
        views[i] = view_of(i == A ? frame->args.args[0] : frame->rets.rets[result++], i != VALUES, device);
        given[i] = &views[i];
    }

    /* XLA's threads flush subnormal numbers to zero, and the library's scaling needs them. */
    fenv_t of_xla;
    fegetenv(&of_xla);
    fesetenv(FE_DFL_ENV);
    const orthon_status status = call_library(&context, operation, triangle, given);
    fesetenv(&of_xla);
    return status == ORTHON_OK ? NULL : error_for(frame, status);
}

/* XLA's first call only asks which version of the interface this is. The handlers do not offer to run in a
 * CUDA graph, because some routes wait for the stream. */
static bool answer_query(const XLA_FFI_CallFrame *frame)
{
    if (!frame->extension_start || frame->extension_start->type != XLA_FFI_Extension_Metadata)
        return false;
    XLA_FFI_Metadata *metadata = ((XLA_FFI_Metadata_Extension *)frame->extension_start)->metadata;
    metadata->api_version =
        (XLA_FFI_Api_Version){XLA_FFI_Api_Version_STRUCT_SIZE, NULL, XLA_FFI_API_MAJOR, XLA_FFI_API_MINOR};
    metadata->traits = 0;
    return true;
}

XLA_FFI_Error *xla_on_host(XLA_FFI_CallFrame *frame)
{
    return answer_query(frame) ? NULL : decompose(frame, (orthon_context){.stream = NULL}, ORTHON_HOST);
}

/* Workspace from XLA's allocator, which wants to be told the size again when it is freed. */
typedef struct {
    const XLA_FFI_CallFrame *frame;
    size_t bytes;
} loan;

static void discard(const XLA_FFI_CallFrame *frame, XLA_FFI_Error *error)
{
    XLA_FFI_Error_Destroy_Args arguments = {XLA_FFI_Error_Destroy_Args_STRUCT_SIZE, NULL, error};
    if (error)
        frame->api->XLA_FFI_Error_Destroy(&arguments);
}

static void *allocate(void *user, size_t bytes, int64_t device, void *stream)
{
    (void)device, (void)stream;
    loan *l = user;
    XLA_FFI_DeviceMemory_Allocate_Args request = {
        XLA_FFI_DeviceMemory_Allocate_Args_STRUCT_SIZE, NULL, l->frame->ctx, bytes, 1, NULL};
    l->bytes = bytes;
    discard(l->frame, l->frame->api->XLA_FFI_DeviceMemory_Allocate(&request));
    return request.data;
}

static void release(void *user, void *memory, int64_t device, void *stream)
{
    (void)device, (void)stream;
    const loan *l = user;
    XLA_FFI_DeviceMemory_Free_Args request = {XLA_FFI_DeviceMemory_Free_Args_STRUCT_SIZE, NULL, l->frame->ctx,
                                              l->bytes, memory};
    discard(l->frame, l->frame->api->XLA_FFI_DeviceMemory_Free(&request));
}

XLA_FFI_Error *xla_on_cuda(XLA_FFI_CallFrame *frame)
{
    if (answer_query(frame))
        return NULL;
    XLA_FFI_Stream_Get_Args stream = {XLA_FFI_Stream_Get_Args_STRUCT_SIZE, NULL, frame->ctx, NULL};
    XLA_FFI_DeviceOrdinal_Get_Args gpu = {XLA_FFI_DeviceOrdinal_Get_Args_STRUCT_SIZE, NULL, frame->ctx, 0};
    XLA_FFI_Error *error = frame->api->XLA_FFI_Stream_Get(&stream);
    if (!error)
        error = frame->api->XLA_FFI_DeviceOrdinal_Get(&gpu);
    if (error)
        return error;
    loan workspace = {frame, 0};
    const orthon_context context = {.stream = stream.stream, .allocator = {allocate, release, &workspace}};
    return decompose(frame, context, ORTHON_CUDA(gpu.device_ordinal));
}
