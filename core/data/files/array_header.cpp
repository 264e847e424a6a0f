#include "data/files/array_header.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "base/error.hpp"

namespace hr {
namespace {

constexpr std::string_view kNpyMagic = "\x93NUMPY";

std::string_view field(std::string_view start, size_t offset, size_t bytes) {
  if (offset + bytes > start.size()) fail(Code::format, "the file is truncated within its header");
  return start.substr(offset, bytes);
}

int64_t read_unsigned(std::string_view bytes, bool big_endian) {
  int64_t number = 0;
  for (size_t at = 0; at < bytes.size(); ++at) {
    number = number << 8 | static_cast<uint8_t>(bytes[big_endian ? at : bytes.size() - 1 - at]);
  }
  return number;
}

void add_axis(Shape& shape, int64_t extent) {
  if (shape.rank() == kMaxRank) fail(Code::format, "it has more than ", kMaxRank, " axes");
  shape.push_back(extent);
}

StoredType idx_type(char code) {
  switch (code) {
    case 0x08: return DType::uint8;
    case 0x0C: return DType::int32;
    case 0x0D: return DType::float32;
    case 0x0E: return DType::float64;
    case 0x09: return NarrowType::kInt8;
    case 0x0B: return NarrowType::kInt16;
    default: fail(Code::format, "its element type ", int{code}, " is not one of IDX's");
  }
}

// The Python literal {'descr': '<f4', 'fortran_order': False, 'shape': (3, 4), }.
class NpyDictionary {
 public:
  explicit NpyDictionary(std::string_view text) : text_(text), rest_(text) {}

  void read_into(ArrayHeader& header) {
    expect("{");
    unsigned seen = 0;
    while (!accept("}")) {
      const std::string_view key = read_string();
      expect(":");
      if (key == "descr") {
        read_dtype(header);
        seen |= 1;
      } else if (key == "fortran_order") {
        header.fortran_order = accept("True");
        if (!header.fortran_order) expect("False");
        seen |= 2;
      } else if (key == "shape") {
        header.shape = read_shape();
        seen |= 4;
      } else {
        reject();
      }
      accept(",");
    }
    if (seen != 7) reject();
  }

 private:
  [[noreturn]] void reject() const { fail(Code::format, "its header is corrupt: ", quote(text_)); }

  bool accept(std::string_view token) {
    while (rest_.starts_with(' ') || rest_.starts_with('\n')) rest_.remove_prefix(1);
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) reject();
  }

  std::string_view read_string() {
    const char mark = accept("\"") ? '"' : '\'';
    if (mark == '\'') expect("'");
    const size_t length = rest_.find(mark);
    if (length == std::string_view::npos) reject();
    return std::exchange(rest_, rest_.substr(length + 1)).substr(0, length);
  }

  void read_dtype(ArrayHeader& header) {
    static const auto kCodes =
        std::to_array<std::pair<std::string_view, StoredType>>({{"f2", NarrowType::kFloat16},
                                                                {"f4", DType::float32},
                                                                {"f8", DType::float64},
                                                                {"i1", NarrowType::kInt8},
                                                                {"i2", NarrowType::kInt16},
                                                                {"i4", DType::int32},
                                                                {"i8", DType::int64},
                                                                {"u1", DType::uint8},
                                                                {"u2", NarrowType::kUInt16},
                                                                {"u4", NarrowType::kUInt32},
                                                                {"b1", DType::boolean}});
    const std::string_view given = accept("[") ? "a record" : read_string();
    std::string_view code = given;
    header.big_endian = code.starts_with('>');
    if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
    const auto* found =
        std::ranges::find(kCodes, code, [](const auto& kind) { return kind.first; });
    if (found == kCodes.end()) {
      fail(Code::dtype, "its dtype is ", quote(given), "; save it as one of ",
           join(kCodes, [](const auto& kind) { return kind.second; }));
    }
    header.type = found->second;
  }

  Shape read_shape() {
    Shape shape;
    expect("(");
    while (!accept(")")) {
      int64_t extent = -1;
      const char* end = std::from_chars(rest_.data(), rest_.data() + rest_.size(), extent).ptr;
      if (extent < 0) reject();
      add_axis(shape, extent);
      rest_.remove_prefix(end - rest_.data());
      accept("L");  // Python 2 wrote it.
      accept(",");
    }
    return shape;
  }

  std::string_view text_;
  std::string_view rest_;
};

}  // namespace

bool looks_like_idx(std::string_view start) { return start.starts_with({"\0\0", 2}); }

bool looks_like_npy(std::string_view start) { return start.starts_with(kNpyMagic); }

ArrayHeader parse_idx_header(std::string_view start) {
  const std::string_view magic = field(start, 0, 4);
  ArrayHeader header{.bytes = 4, .type = idx_type(magic[2]), .big_endian = true};
  const int64_t rank = read_unsigned(magic.substr(3), true);
  for (int64_t axis = 0; axis < rank; ++axis, header.bytes += 4) {
    add_axis(header.shape, read_unsigned(field(start, header.bytes, 4), true));
  }
  return header;
}

ArrayHeader parse_npy_header(std::string_view start) {
  const int64_t version = read_unsigned(field(start, kNpyMagic.size(), 1), false);
  if (version < 1 || version > 3) {
    fail(Code::format, "its format version is ", version, ", and only 1 to 3 can be read");
  }
  const std::string_view length = field(start, kNpyMagic.size() + 2, version == 1 ? 2 : 4);
  const int64_t text_start = std::ssize(kNpyMagic) + 2 + std::ssize(length);
  ArrayHeader header{.bytes = text_start + read_unsigned(length, false)};
  if (header.bytes > ArrayHeader::kMostBytes) {
    fail(Code::format, "its header has ", header.bytes, " bytes, and the limit is ",
         ArrayHeader::kMostBytes);
  }
  NpyDictionary(field(start, text_start, header.bytes - text_start)).read_into(header);
  return header;
}

}  // namespace hr
