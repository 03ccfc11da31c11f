// Compiles only if the adapter's declarations of XLA's FFI agree with jaxlib's header.

#include <xla/ffi/api/c_api.h>

#include <cstddef>

#include "xla/ffi.h"

namespace {

using namespace poolkit::xla::ffi;

#define SAME_FIELD(Ours, ours, Theirs, theirs)                                \
  static_assert(offsetof(Ours, ours) == offsetof(XLA_FFI_##Theirs, theirs) && \
                sizeof(Ours::ours) == sizeof(XLA_FFI_##Theirs::theirs))
#define SAME_VALUE(ours, theirs) static_assert(static_cast<int>(ours) == XLA_FFI_##theirs)

SAME_VALUE(kMajorVersion, API_MAJOR);
SAME_VALUE(kMetadataExtension, Extension_Metadata);
SAME_VALUE(kBufferKind, ArgType_BUFFER);
SAME_VALUE(kBufferKind, RetType_BUFFER);
SAME_VALUE(kExecuteStage, ExecutionStage_EXECUTE);
SAME_VALUE(ErrorCode::invalid_argument, Error_Code_INVALID_ARGUMENT);
SAME_VALUE(ErrorCode::resource_exhausted, Error_Code_RESOURCE_EXHAUSTED);
SAME_VALUE(ErrorCode::unimplemented, Error_Code_UNIMPLEMENTED);
SAME_VALUE(ErrorCode::internal, Error_Code_INTERNAL);

SAME_FIELD(Version, major, Api_Version, major_version);
SAME_FIELD(Version, minor, Api_Version, minor_version);
SAME_FIELD(Metadata, version, Metadata, api_version);
SAME_FIELD(Metadata, traits, Metadata, traits);
SAME_FIELD(MetadataExtension, metadata, Metadata_Extension, metadata);
SAME_FIELD(Buffer, type, Buffer, dtype);
SAME_FIELD(Buffer, data, Buffer, data);
SAME_FIELD(Buffer, rank, Buffer, rank);
SAME_FIELD(Buffer, extents, Buffer, dims);
SAME_FIELD(CreateError, code, Error_Create_Args, errc);
SAME_FIELD(DestroyError, error, Error_Destroy_Args, error);
SAME_FIELD(Schedule, task, ThreadPool_Schedule_Args, task);
SAME_FIELD(Schedule, data, ThreadPool_Schedule_Args, data);
SAME_FIELD(Allocate, context, DeviceMemory_Allocate_Args, ctx);
SAME_FIELD(Allocate, bytes, DeviceMemory_Allocate_Args, size);
SAME_FIELD(Allocate, alignment, DeviceMemory_Allocate_Args, alignment);
SAME_FIELD(Allocate, data, DeviceMemory_Allocate_Args, data);
SAME_FIELD(Deallocate, context, DeviceMemory_Free_Args, ctx);
SAME_FIELD(Deallocate, bytes, DeviceMemory_Free_Args, size);
SAME_FIELD(Deallocate, data, DeviceMemory_Free_Args, data);
SAME_FIELD(Query<int64_t*>, answer, ThreadPool_NumThreads_Args, num_threads);
SAME_FIELD(Query<void*>, context, Stream_Get_Args, ctx);
SAME_FIELD(Query<void*>, answer, Stream_Get_Args, stream);
SAME_FIELD(Query<int32_t>, context, DeviceOrdinal_Get_Args, ctx);
SAME_FIELD(Query<int32_t>, answer, DeviceOrdinal_Get_Args, device_ordinal);
SAME_FIELD(RegisterHandler, name, Handler_Register_Args, name);
SAME_FIELD(RegisterHandler, platform, Handler_Register_Args, platform);
SAME_FIELD(RegisterHandler, execute, Handler_Register_Args, bundle.execute);
static_assert(sizeof(RegisterHandler) >= XLA_FFI_Handler_Register_Args_STRUCT_SIZE);

SAME_FIELD(Api, version, Api, api_version);
SAME_FIELD(Api, create_error, Api, XLA_FFI_Error_Create);
SAME_FIELD(Api, destroy_error, Api, XLA_FFI_Error_Destroy);
SAME_FIELD(Api, register_handler, Api, XLA_FFI_Handler_Register);
SAME_FIELD(Api, get_stream, Api, XLA_FFI_Stream_Get);
SAME_FIELD(Api, allocate, Api, XLA_FFI_DeviceMemory_Allocate);
SAME_FIELD(Api, deallocate, Api, XLA_FFI_DeviceMemory_Free);
SAME_FIELD(Api, schedule, Api, XLA_FFI_ThreadPool_Schedule);
SAME_FIELD(Api, count_threads, Api, XLA_FFI_ThreadPool_NumThreads);
SAME_FIELD(Api, get_device, Api, XLA_FFI_DeviceOrdinal_Get);
static_assert(sizeof(Api) <= XLA_FFI_Api_STRUCT_SIZE);

SAME_FIELD(CallFrame, context, CallFrame, ctx);
SAME_FIELD(CallFrame, stage, CallFrame, stage);
SAME_FIELD(CallFrame, inputs, CallFrame, args);
SAME_FIELD(CallFrame, outputs, CallFrame, rets);
SAME_FIELD(CallFrame, attributes, CallFrame, attrs);
static_assert(sizeof(CallFrame) == XLA_FFI_CallFrame_STRUCT_SIZE);

}  // namespace
