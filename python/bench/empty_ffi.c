/* A handler for XLA that does nothing: the floor for a call from JAX. */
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
