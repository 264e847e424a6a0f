// The memory layout that DLPack 1.x lays down.
#pragma once

#include <cstdint>

namespace hr::dlpack {

inline constexpr uint32_t kMajorVersion = 1;
inline constexpr uint64_t kReadOnlyFlag = 1;
inline constexpr uint64_t kCopiedFlag = 2;

enum class DeviceType : int32_t { cpu = 1, cuda = 2, cuda_host = 3 };
enum class TypeCode : uint8_t { signed_integer = 0, unsigned_integer = 1, real = 2, boolean = 6 };

struct ElementType {
  TypeCode code;
  uint8_t bits;
  uint16_t lanes;

  bool operator==(const ElementType&) const = default;
};

struct View {
  void* data;
  DeviceType device_type = DeviceType::cpu;
  int32_t device_index;
  int32_t rank;
  ElementType type;
  int64_t* shape;
  int64_t* strides;  // In elements. Null means C-contiguous.
  uint64_t byte_offset;
};

struct Managed {
  View view;
  void* context;
  void (*deleter)(Managed*);
};

struct ManagedVersioned {
  uint32_t major;
  uint32_t minor;
  void* context;
  void (*deleter)(ManagedVersioned*);
  uint64_t flags;
  View view;
};

static_assert(sizeof(View) == 48 && sizeof(Managed) == 64 && sizeof(ManagedVersioned) == 80);

}  // namespace hr::dlpack
