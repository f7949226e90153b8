#include "xla.h"

#include <fenv.h>
#include <stdio.h>
#include <string.h>

#include "call.h"
#include "functions.h"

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

/* The first `first` axes are the batch. */
static orthon_view view_of(const XLA_FFI_Buffer *buffer, int64_t first, int64_t device)
{
    int64_t batch = 1;
    for (int64_t axis = 0; axis < first; axis++)
        batch *= buffer->dims[axis];
    return orthon_row_major(buffer->data, type_of(buffer), device, batch,
                            buffer->rank > first ? buffer->dims[first] : 1,
                            buffer->rank > first + 1 ? buffer->dims[first + 1] : 1);
}

/* The adapter passes all that are asked for. */
static const void *attribute(const XLA_FFI_CallFrame *frame, const char *name)
{
    int64_t i = 0;
    while (frame->attrs.names[i]->len != strlen(name) ||
           memcmp(frame->attrs.names[i]->ptr, name, strlen(name)) != 0)
        i++;
    return frame->attrs.attrs[i];
}

#define SCALAR(frame, type, name) (*(const type *)((const XLA_FFI_Scalar *)attribute(frame, name))->value)

static orthon_status call_with(const XLA_FFI_CallFrame *frame, const orthon_context *context, int64_t device)
{
    const int32_t operation = SCALAR(frame, int32_t, "operation");
    const bool upper = SCALAR(frame, bool, "upper");
    const int64_t batch_axes = ((const XLA_FFI_Buffer *)frame->args.args[0])->rank - 2;
    orthon_view in[MAX_INPUTS] = {};
    orthon_view out[MAX_RESULTS] = {};
    for (int i = 0; i < frame->args.size; i++)
        in[i] = view_of(frame->args.args[i], batch_axes, device);
    for (int i = 0; i < frame->rets.size; i++)
        out[i] = view_of(frame->rets.rets[i], batch_axes, device);
    if (operation >= ORTHON_CHOLESKY) {
        const function_options options = {upper, SCALAR(frame, bool, "flag"), SCALAR(frame, double, "first"),
                                          SCALAR(frame, double, "second")};
        return call_function(context, operation, options, in, out);
    }

    const bool is_qr = operation >= ORTHON_QR_REDUCED;
    const bool has[ARRAY_COUNT] = {
        [LEFT] = frame->rets.size > 1, [VALUES] = !is_qr, [RIGHT] = is_qr || frame->rets.size == 3};
    orthon_view *given[ARRAY_COUNT] = {[A] = in};
    for (int i = LEFT, result = 0; i < ARRAY_COUNT; i++)
        given[i] = has[i] ? &out[result++] : nullptr;
    return call_library(context, operation, upper ? ORTHON_UPPER : ORTHON_LOWER, given);
}

static XLA_FFI_Error *decompose(const XLA_FFI_CallFrame *frame, orthon_context context, int64_t device)
{
    const XLA_FFI_ByteSpan *name = attribute(frame, "route");
    char route[MAX_ROUTE_NAME];
    if (name->len > 0) {
        snprintf(route, sizeof route, "%.*s", (int)name->len, name->ptr);
        context.route = route;
    }

    /* XLA's threads flush subnormal numbers to zero, and the library's scaling needs them. */
    fenv_t of_xla;
    fegetenv(&of_xla);
    fesetenv(FE_DFL_ENV);
    const orthon_status status = call_with(frame, &context, device);
    fesetenv(&of_xla);
    return status == ORTHON_OK ? nullptr : error_for(frame, status);
}

/* XLA's first call only asks which version of the interface this is. The handlers do not offer to run in a
 * CUDA graph, because some routes wait for the stream. */
static bool answer_query(const XLA_FFI_CallFrame *frame)
{
    if (!frame->extension_start || frame->extension_start->type != XLA_FFI_Extension_Metadata)
        return false;
    XLA_FFI_Metadata *metadata = ((XLA_FFI_Metadata_Extension *)frame->extension_start)->metadata;
    metadata->api_version =
        (XLA_FFI_Api_Version){XLA_FFI_Api_Version_STRUCT_SIZE, nullptr, XLA_FFI_API_MAJOR, XLA_FFI_API_MINOR};
    metadata->traits = 0;
    return true;
}

XLA_FFI_Error *xla_on_host(XLA_FFI_CallFrame *frame)
{
    return answer_query(frame) ? nullptr : decompose(frame, (orthon_context){.stream = nullptr}, ORTHON_HOST);
}

/* Workspace from XLA's allocator, which wants to be told the size again when it is freed. */
typedef struct {
    const XLA_FFI_CallFrame *frame;
    size_t bytes;
} loan;

static void discard(const XLA_FFI_CallFrame *frame, XLA_FFI_Error *error)
{
    XLA_FFI_Error_Destroy_Args arguments = {XLA_FFI_Error_Destroy_Args_STRUCT_SIZE, nullptr, error};
    if (error)
        frame->api->XLA_FFI_Error_Destroy(&arguments);
}

static void *allocate(void *user, size_t bytes, int64_t, void *)
{
    loan *l = user;
    XLA_FFI_DeviceMemory_Allocate_Args request = {
        XLA_FFI_DeviceMemory_Allocate_Args_STRUCT_SIZE, nullptr, l->frame->ctx, bytes, 1, nullptr};
    l->bytes = bytes;
    discard(l->frame, l->frame->api->XLA_FFI_DeviceMemory_Allocate(&request));
    return request.data;
}

static void release(void *user, void *memory, int64_t, void *)
{
    const loan *l = user;
    XLA_FFI_DeviceMemory_Free_Args request = {XLA_FFI_DeviceMemory_Free_Args_STRUCT_SIZE, nullptr,
                                              l->frame->ctx, l->bytes, memory};
    discard(l->frame, l->frame->api->XLA_FFI_DeviceMemory_Free(&request));
}

XLA_FFI_Error *xla_on_cuda(XLA_FFI_CallFrame *frame)
{
    if (answer_query(frame))
        return nullptr;
    XLA_FFI_Stream_Get_Args stream = {XLA_FFI_Stream_Get_Args_STRUCT_SIZE, nullptr, frame->ctx, nullptr};
    XLA_FFI_DeviceOrdinal_Get_Args gpu = {XLA_FFI_DeviceOrdinal_Get_Args_STRUCT_SIZE, nullptr, frame->ctx, 0};
    XLA_FFI_Error *error = frame->api->XLA_FFI_Stream_Get(&stream);
    if (!error)
        error = frame->api->XLA_FFI_DeviceOrdinal_Get(&gpu);
    if (error)
        return error;
    loan workspace = {frame, 0};
    const orthon_context context = {.stream = stream.stream, .allocator = {allocate, release, &workspace}};
    return decompose(frame, context, ORTHON_CUDA(gpu.device_ordinal));
}
