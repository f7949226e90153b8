/* Handlers for XLA that do nothing, or launch a kernel that does: the floors for a call from JAX. */
#include <xla/ffi/api/c_api.h>

[[gnu::visibility("default")]] XLA_FFI_Error *empty_ffi(XLA_FFI_CallFrame *frame)
{
    if (frame->extension_start) {
        XLA_FFI_Metadata *metadata = ((XLA_FFI_Metadata_Extension *)frame->extension_start)->metadata;
        metadata->api_version.major_version = XLA_FFI_API_MAJOR;
        metadata->api_version.minor_version = XLA_FFI_API_MINOR;
    }
    return nullptr;
}

#ifdef WITH_CUDA
void launch_idle(void *stream, int64_t cycles);

/* Its one attribute is the kernel's cycles. */
[[gnu::visibility("default")]] XLA_FFI_Error *idle_ffi(XLA_FFI_CallFrame *frame)
{
    if (frame->extension_start)
        return empty_ffi(frame);
    XLA_FFI_Stream_Get_Args stream = {XLA_FFI_Stream_Get_Args_STRUCT_SIZE, nullptr, frame->ctx, nullptr};
    XLA_FFI_Error *error = frame->api->XLA_FFI_Stream_Get(&stream);
    if (!error)
        launch_idle(stream.stream, *(const int64_t *)((const XLA_FFI_Scalar *)frame->attrs.attrs[0])->value);
    return error;
}
#endif
