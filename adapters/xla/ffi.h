// The part of XLA's foreign function interface that the adapter uses, declared here so that
// building needs no jaxlib. tests/frameworks/with_jax/jax_ffi_layout.cc holds it against XLA's own
// header.
//
// XLA only ever appends to these structs, and tells from `size` which fields the other side knows.
#pragma once

#include <cstddef>
#include <cstdint>

namespace poolkit::xla::ffi {

/// The versions of the interface in which all that is declared here is known to be the same.
inline constexpr int kMajorVersion = 0;
inline constexpr int kOldestMinorVersion = 3;
inline constexpr int kNewestMinorVersion = 6;

struct Error;
struct Context;
struct CallFrame;

enum class ErrorCode : int {
  invalid_argument = 3,
  resource_exhausted = 8,
  unimplemented = 12,
  internal = 13,
};

enum class ElementType : int {
  pred = 1,
  s8 = 2,
  s16 = 3,
  s32 = 4,
  s64 = 5,
  u8 = 6,
  u16 = 7,
  u32 = 8,
  u64 = 9,
  f16 = 10,
  f32 = 11,
  f64 = 12,
  c64 = 15,
  bf16 = 16,
  c128 = 18,
  f8e5m2 = 19,
  f8e4m3fn = 20,
  f8e4m3b11fnuz = 23,
  f8e5m2fnuz = 24,
  f8e4m3fnuz = 25,
  f8e4m3 = 28,
  f8e3m4 = 29,
  f8e8m0fnu = 33,
};

enum class AttributeKind : int { array = 1, scalar = 3, text = 4 };

inline constexpr int kMetadataExtension = 1;
inline constexpr int kBufferKind = 1;
inline constexpr int kExecuteStage = 3;

struct Extension {
  size_t size;
  int kind;
  Extension* next;
};

/// What most structs start with.
struct Header {
  size_t size = 0;
  Extension* extensions = nullptr;
};

struct Version {
  Header header;
  int major;
  int minor;
};

struct Metadata {
  size_t size;
  Version version;
  uint32_t traits;
};

struct MetadataExtension {
  Extension base;
  Metadata* metadata;
};

struct Buffer {
  Header header;
  ElementType type;
  void* data;
  int64_t rank;
  const int64_t* extents;
};

struct Buffers {
  Header header;
  int64_t count;
  const int* kinds;
  const Buffer* const* items;
};

struct Text {
  const char* data;
  size_t length;
};

struct Scalar {
  ElementType type;
  const void* value;
};

struct Array {
  ElementType type;
  size_t count;
  const void* data;
};

struct Attributes {
  Header header;
  int64_t count;
  const AttributeKind* kinds;
  const Text* const* names;
  const void* const* values;
};

struct CreateError {
  Header header;
  const char* message;
  ErrorCode code;
};

struct DestroyError {
  Header header;
  Error* error;
};

/// The arguments of a function that tells one thing about the call in progress.
template <class Answer>
struct Query {
  Header header;
  Context* context;
  Answer answer;
};

struct Schedule {
  Header header;
  Context* context;
  void (*task)(void* data);
  void* data;
};

struct Allocate {
  Header header;
  Context* context;
  size_t bytes;
  size_t alignment;
  void* data;
};

struct Deallocate {
  Header header;
  Context* context;
  size_t bytes;
  void* data;
};

struct RegisterHandler {
  Header header;
  Text name;
  Text platform;
  const void* earlier_stages[3] = {};
  Error* (*execute)(const CallFrame*);
  /// Later stages, whose number depends on the version, and then the traits. All stay zero.
  const void* rest[4] = {};
};

/// The functions that XLA lends a handler. Whoever gets an error from one owns it.
struct Api {
  using Unused = void (*)();

  Header header;
  Version version;
  const void* internal;
  Error* (*create_error)(CreateError*);
  Unused error_details;
  void (*destroy_error)(DestroyError*);
  Error* (*register_handler)(RegisterHandler*);
  Error* (*get_stream)(Query<void*>*);
  Unused types_and_state[4];
  Error* (*allocate)(Allocate*);
  Error* (*deallocate)(Deallocate*);
  Error* (*schedule)(Schedule*);
  Error* (*count_threads)(Query<int64_t*>*);
  Unused futures_and_run_id[4];
  Error* (*get_device)(Query<int32_t>*);
};

struct CallFrame {
  Header header;
  const Api* api;
  Context* context;
  int stage;
  Buffers inputs;
  Buffers outputs;
  Attributes attributes;
};

/// Whether a function of `Api` returned no error. It frees the error, if any.
inline bool succeeded(const Api& api, Error* error) {
  if (error == nullptr) return true;
  DestroyError arguments{{sizeof(DestroyError)}, error};
  api.destroy_error(&arguments);
  return false;
}

}  // namespace poolkit::xla::ffi
