// The memory layout that DLPack 1.x lays down.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace hr::dlpack {

inline constexpr uint32_t kMajorVersion = 1;
inline constexpr uint64_t kReadOnlyFlag = 1;
inline constexpr uint64_t kCopiedFlag = 2;

enum class DeviceType : int32_t { cpu = 1, cuda = 2, cuda_host = 3 };
enum class TypeCode : uint8_t { signed_integer = 0, unsigned_integer = 1, real = 2, boolean = 6 };

// By type code. Those up to bool come in several widths.
inline constexpr auto kTypeNames = std::to_array<std::string_view>(
    {"int", "uint", "float", "handle", "bfloat", "complex", "bool", "float8_e3m4", "float8_e4m3",
     "float8_e4m3b11fnuz", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz",
     "float8_e8m0fnu", "float6_e2m3fn", "float6_e3m2fn", "float4_e2m1fn"});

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
