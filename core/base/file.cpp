// What a file in memory and one on a disk have in common, on every system.
#include "base/file.hpp"

#include <algorithm>

#include "base/cancellation.hpp"
#include "base/error.hpp"

namespace hr::os {

File::File(std::span<const std::byte> memory)
    : path_(kNameOfBytes), size_(std::ssize(memory)), memory_(memory.data()) {}

File::~File() {
  if (!in_memory()) close_on_disk();
}

void File::read(int64_t offset, int64_t bytes, void* out) const {
  if (in_memory() && (offset < 0 || bytes < 0 || offset > size_ - bytes)) {
    fail(Code::format, "cannot read ", path_, " past its end");
  }
  in_cancellable_pieces(bytes, [&](int64_t done, int64_t piece) {
    std::byte* const next = static_cast<std::byte*>(out) + done;
    if (!in_memory()) return read_from_disk(offset + done, piece, next);
    std::copy_n(memory_ + offset + done, piece, next);
  });
}

std::shared_ptr<const std::byte> File::map() const {
  if (size_ == 0) return nullptr;
  if (!in_memory()) return map_from_disk();
  return {memory_, [](const std::byte*) {}};
}

}  // namespace hr::os
