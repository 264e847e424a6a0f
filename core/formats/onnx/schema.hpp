// The numbers that ONNX gives its messages' fields and its element types.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "tensor/dtype.hpp"

namespace hr::onnx {

// Protocol Buffers' own limit on a message.
inline constexpr int64_t kLargestFile = INT32_MAX;

// The key of the metadata in which an export lists its parameters, as a JSON object. Each
// initializer's name leads to its parameter's, or to the array of those that it is a stack of.
inline constexpr std::string_view kParametersKey = "headrace.parameters";

// The key of a JSON array of the initializers that `quantize` made. To the importer, 16-bit ones
// then stay 16-bit, and int8 ones are QuantizedTensor::dynamic.
inline constexpr std::string_view kQuantizedKey = "headrace.quantized";

struct ModelField {
  enum : uint8_t { ir_version = 1, producer_name = 2, graph = 7, opset_import = 8, metadata = 14 };
};

struct OpsetField {
  enum : uint8_t { domain = 1, version = 2 };
};

struct GraphField {
  enum : uint8_t {
    node = 1,
    name = 2,
    initializer = 5,
    input = 11,
    output = 12,
    value_info = 13,
    sparse = 15
  };
};

struct NodeField {
  enum : uint8_t { input = 1, output = 2, name = 3, op_type = 4, attribute = 5, domain = 7 };
  enum : uint8_t { metadata = 9 };
};

struct AttributeField {
  enum : uint8_t { name = 1, f, i, s, t, g, floats, ints, strings };
  enum : uint8_t { type = 20 };
};

// The values of AttributeField::type.
struct AttributeKind {
  enum : uint8_t { f = 1, i, s, t, g, floats, ints, strings };
};

struct TensorField {
  enum : uint8_t {
    dims = 1,
    data_type = 2,
    float_data = 4,
    int32_data = 5,
    int64_data = 7,
    name = 8,
    raw_data = 9,
    double_data = 10,
    uint64_data = 11,
    external_data = 13,
    data_location = 14,
  };
};

struct EntryField {
  enum : uint8_t { key = 1, value = 2 };
};

// A value's description nests five messages: type, tensor_type, shape, and a dim for each axis.
struct ValueField {
  enum : uint8_t {
    name = 1,
    type = 2,
    metadata = 4,
    tensor_type = 1,
    elem_type = 1,
    shape = 2,
    dim = 1,
    dim_value = 1,
    dim_param = 2,
  };
};

int64_t element_type_of(DType dtype);
int64_t element_type_named(std::string_view name);

// Nothing if Headrace has no such dtype. The 16-bit floats are computed as float32.
std::optional<DType> dtype_of(int64_t element_type);

// "float16".
std::string element_type_name(int64_t element_type);

}  // namespace hr::onnx
