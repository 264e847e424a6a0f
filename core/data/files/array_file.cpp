#include "data/files/array_file.hpp"

#include <bit>
#include <span>
#include <vector>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/sizes.hpp"
#include "data/files/array_header.hpp"
#include "data/files/gzip.hpp"

namespace hr {
namespace {

using Bytes = std::span<const uint8_t>;

// What people mistake for these files.
const char* describe_other(std::string_view start) {
  if (start.empty()) return "it is empty";
  if (looks_like_npy(start)) return "it is a .npy file";
  if (start.starts_with("PK")) return "it is a zip archive, such as a .npz file; unpack it";
  if (start.starts_with("version https://git-lfs")) return "it is a Git LFS pointer; fetch it";
  if (start.starts_with('<')) return "it looks like a web page, as from a failed download";
  return "it starts with other bytes";
}

ArrayHeader parse_header(Bytes bytes, ArrayFormat format) {
  const std::string_view start(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  if (format != ArrayFormat::npy && looks_like_idx(start)) return parse_idx_header(start);
  if (format != ArrayFormat::idx && looks_like_npy(start)) return parse_npy_header(start);
  const char* wanted = format == ArrayFormat::idx   ? "an IDX"
                       : format == ArrayFormat::npy ? "a .npy"
                                                    : "an IDX or .npy";
  fail(Code::format, "this is not ", wanted, " file: ", describe_other(start));
}

int64_t file_size(const ArrayHeader& header) {
  const int64_t count = byte_size(header.type.dtype, header.shape) / size_of(header.type.dtype);
  return checked_add(header.bytes, count * header.type.size());
}

[[noreturn]] void fail_size(const ArrayHeader& header, bool truncated, const std::string& has) {
  fail(Code::format, truncated ? "the file is truncated" : "the file is too long", ": ",
       header.type, " of shape ", header.shape, " makes it ", file_size(header), " bytes, but ",
       has);
}

ArrayView view_of(const ArrayHeader& header, std::byte* file, std::shared_ptr<const void> owner) {
  const bool big_machine = std::endian::native == std::endian::big;
  const int64_t size = header.type.size();
  ArrayView view{.data = file + header.bytes,
                 .dtype = header.type.dtype,
                 .shape = header.shape,
                 .strides = contiguous_strides(header.shape, size),
                 .byte_swapped = size > 1 && header.big_endian != big_machine,
                 .narrow = header.type.narrow,
                 .owner = std::move(owner)};
  if (header.fortran_order) {
    int64_t stride = size;
    for (int axis = 0; axis < header.shape.rank(); stride *= header.shape[axis++]) {
      view.strides[axis] = stride;
    }
  }
  return view;
}

ArrayView view_mapped(Bytes file, const std::shared_ptr<const std::byte>& mapped,
                      ArrayFormat format) {
  const ArrayHeader header = parse_header(file, format);
  if (const int64_t size = std::ssize(file); size != file_size(header)) {
    fail_size(header, size < file_size(header), concat("it has ", size));
  }
  ArrayView view = view_of(header, const_cast<std::byte*>(mapped.get()), mapped);
  view.read_only = true;
  return view;
}

// The header gives the size, so the contents are decompressed once, into their final place.
ArrayView decompress(Bytes file, ArrayFormat format) {
  std::vector<uint8_t> start(ArrayHeader::kMostBytes);
  start.resize(gunzip(file, start).written);
  const ArrayHeader header = parse_header(start, format);
  const int64_t size = file_size(header);
  if (size / kMostGzipExpansion > std::ssize(file)) {
    fail_size(header, true, concat(file.size(), " compressed bytes cannot hold that many"));
  }
  const std::shared_ptr<Storage> memory = host_device().allocate(size);
  const Inflated result =
      gunzip(file, {reinterpret_cast<uint8_t*>(memory->data()), static_cast<size_t>(size)});
  if (!result.finished) fail_size(header, false, "it holds more, or its compression is corrupt");
  if (result.written < size) fail_size(header, true, concat("it holds ", result.written));
  return view_of(header, memory->data(), memory);
}

}  // namespace

ArrayView read_array_file(std::string_view path, ArrayFormat format) {
  const os::File file(path);
  const std::shared_ptr<const std::byte> mapped = file.map();
  const Bytes bytes(reinterpret_cast<const uint8_t*>(mapped.get()), file.size());
  return with_context([&] { return file.path(); },
                      [&] {
                        return is_gzip(bytes) ? decompress(bytes, format)
                                              : view_mapped(bytes, mapped, format);
                      });
}

}  // namespace hr
