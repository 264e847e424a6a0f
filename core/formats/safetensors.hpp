// The safetensors format: the length of a header, the header in JSON, and the tensors' bytes.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/destination.hpp"
#include "base/file.hpp"
#include "formats/json_reader.hpp"
#include "tensor/narrow_type.hpp"
#include "tensor/tensor_map.hpp"

namespace hr {

using Metadata = std::map<std::string, std::string, std::less<>>;

inline constexpr int64_t kLargestHeader = 100'000'000;  // In bytes, as in the safetensors library.
inline constexpr int64_t kMostTensors = 1'000'000;

// A file whose header has been read and checked.
class SafetensorsFile {
 public:
  // `file` must outlive this.
  explicit SafetensorsFile(const os::File& file);

  const std::string& path() const { return file_.path(); }
  const Metadata& metadata() const { return metadata_; }
  const std::vector<std::string>& names() const { return names_; }  // In the order of their bytes.
  bool has(std::string_view name) const { return entries_.contains(name); }

  // A copy on the host. 16-bit floats become float32, and integers of a width that tensors lack
  // become the next that holds them.
  Tensor read(std::string_view name) const;

  // The bytes of a tensor that must be of this type. One of bytes keeps its shape.
  Tensor read_bytes(std::string_view name, const NarrowType& type) const;

 private:
  struct Entry {
    std::string dtype;
    Shape shape;
    int64_t begin = 0;  // From the header's end.
    int64_t end = 0;
  };

  const Entry& entry_of(std::string_view name) const;
  void parse_header(std::string_view header);
  static Entry parse_entry(const json::Object& fields);
  int64_t order_tensors();  // Returns the bytes that they take.

  const os::File& file_;
  int64_t data_offset_ = 0;
  Metadata metadata_;
  std::map<std::string, Entry, std::less<>> entries_;
  std::vector<std::string> names_;
};

TensorMap read_safetensors(std::string_view path);

// What a tensor of bytes is written as.
struct NarrowElements {
  const NarrowType* type;
  Shape shape;
};
using NarrowTensors = std::map<std::string, NarrowElements, std::less<>>;

// The tensors may be on any device.
void write_safetensors(Destination& destination, const TensorMap& tensors,
                       const Metadata& metadata = {}, const NarrowTensors& narrow = {});

}  // namespace hr
