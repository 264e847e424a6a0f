#include "base/destination.hpp"

#include <algorithm>

#include "base/cancellation.hpp"
#include "base/error.hpp"

namespace hr {

void Destination::open(int64_t size) {
  size_ = size;
  if (path_) {
    file_.emplace(*path_);
  } else {
    memory_.reset(new std::byte[size], [](const std::byte* bytes) { delete[] bytes; });
  }
}

void Destination::write(const void* data, int64_t bytes) {
  if (bytes > size_ - written_) fail(Code::internal, name(), " would be longer than announced");
  in_cancellable_pieces(bytes, [&](int64_t done, int64_t piece) {
    const std::byte* const next = static_cast<const std::byte*>(data) + done;
    if (file_) return file_->write(next, piece);
    std::copy_n(next, piece, memory_.get() + written_ + done);
  });
  written_ += bytes;
}

void Destination::commit() {
  if (written_ != size_) fail(Code::internal, name(), " is shorter than announced");
  if (file_) file_->commit();
}

}  // namespace hr
