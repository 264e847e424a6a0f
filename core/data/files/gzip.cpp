#include "data/files/gzip.hpp"

#include <algorithm>
#include <cstring>

#include "base/crc32.hpp"
#include "base/error.hpp"

namespace hr {
namespace {

using Bytes = std::span<const uint8_t>;

Bytes take(Bytes& rest, size_t count) {
  if (count > rest.size()) fail_truncated_compression();
  const Bytes taken = rest.first(count);
  rest = rest.subspan(count);
  return taken;
}

template <class Number>
Number take_number(Bytes& rest) {
  Number number = 0;
  std::memcpy(&number, take(rest, sizeof number).data(), sizeof number);
  return number;
}

void skip_header(Bytes& rest) {
  constexpr uint8_t kDeflate = 8;
  constexpr uint8_t kHeaderCrc = 2;
  constexpr uint8_t kExtra = 4;
  constexpr uint8_t kName = 8;
  constexpr uint8_t kComment = 16;
  const Bytes header = take(rest, 10);
  const uint8_t flags = header[3];
  if (header[2] != kDeflate || flags >= 32) fail(Code::format, "its gzip header is corrupt");
  if ((flags & kExtra) != 0) take(rest, take_number<uint16_t>(rest));
  for (const uint8_t text : {kName, kComment}) {
    if ((flags & text) != 0) take(rest, std::ranges::find(rest, 0) - rest.begin() + 1);
  }
  if ((flags & kHeaderCrc) != 0) take(rest, 2);
}

}  // namespace

bool is_gzip(Bytes file) { return file.size() >= 2 && file[0] == 0x1F && file[1] == 0x8B; }

Inflated gunzip(Bytes file, std::span<uint8_t> output) {
  Bytes rest = file;
  int64_t written = 0;
  do {
    skip_header(rest);
    const Inflated member = inflate(rest, output.subspan(written));
    take(rest, member.read);
    const Bytes data = output.subspan(written, member.written);
    written += member.written;
    if (!member.finished) return {std::ssize(file) - std::ssize(rest), written, false};
    const auto crc = take_number<uint32_t>(rest);
    if (take_number<uint32_t>(rest) != static_cast<uint32_t>(data.size()) || crc != crc32(data)) {
      fail(Code::format, "the compressed data is corrupt: its checksum does not match");
    }
  } while (is_gzip(rest));
  if (std::ranges::count(rest, 0) != std::ssize(rest)) {
    fail(Code::format, "there are ", rest.size(), " stray bytes after the compressed data");
  }
  return {std::ssize(file), written, true};
}

}  // namespace hr
