#include "data/ctf/chunk_cache.hpp"

#include <algorithm>
#include <exception>
#include <mutex>
#include <utility>

#include "base/thread_pool.hpp"

namespace hr::ctf {

// A chunk that is parsed by whichever thread asks for it first.
class ChunkCache::Parsing {
 public:
  const Chunk& get(const IndexedFile& file, int64_t chunk) {
    const std::lock_guard lock(mutex_);
    if (parsed_ == nullptr) parsed_ = file.load(chunk);
    return *parsed_;
  }

 private:
  std::mutex mutex_;
  std::shared_ptr<const Chunk> parsed_;
};

ChunkCache::ChunkCache(std::shared_ptr<const IndexedFile> file, bool shuffle)
    : file_(std::move(file)),
      parsings_(file_->blocks().count()),
      readable_(file_->blocks().count()) {
  // Shuffling reads from a whole window while the next is parsed. Reading in order needs only
  // enough ahead to keep the threads busy.
  const int64_t per_window = file_->blocks().per_window;
  chunks_ahead_ =
      2 * (shuffle ? per_window : std::min<int64_t>(per_window, int64_t{2} * thread_count()));
  if (!file_->kept()) return;
  for (int64_t chunk = 0; chunk < std::ssize(readable_); ++chunk) {
    readable_[chunk] = file_->load(chunk).get();
  }
}

void ChunkCache::move_to(std::span<const int64_t> rows, std::span<const int64_t> upcoming) {
  if (file_->kept()) return;
  std::vector<int64_t> needed;
  const Blocks& blocks = file_->blocks();
  for (const int64_t row : rows) {
    const bool in_last = !needed.empty() && row >= blocks.starts[needed.back()] &&
                         row < blocks.starts[needed.back() + 1];
    if (!in_last) needed.push_back(blocks.block_of(row));
  }
  const bool moved = std::exchange(last_upcoming_count_, upcoming.size()) != upcoming.size();
  const auto is_readable = [this](int64_t chunk) { return readable_[chunk] != nullptr; };
  if (!moved && std::ranges::all_of(needed, is_readable)) return;

  drop_all_but(needed, upcoming);
  for (const int64_t chunk : needed) start_parsing(chunk);
  for (const int64_t chunk : upcoming.first(std::min<size_t>(chunks_ahead_, upcoming.size()))) {
    start_parsing(chunk);
  }
  for (const int64_t chunk : needed) readable_[chunk] = &parsings_[chunk]->get(*file_, chunk);
}

ChunkCache::Row ChunkCache::find(int64_t row) const {
  const int64_t chunk = file_->blocks().block_of(row);
  return {*readable_[chunk], row - file_->blocks().starts[chunk]};
}

void ChunkCache::start_parsing(int64_t chunk) {
  if (parsings_[chunk] != nullptr) return;
  held_.push_back(chunk);
  parsings_[chunk] = std::make_shared<Parsing>();
  workers_.offer([file = file_.get(), chunk, wanted = std::weak_ptr(parsings_[chunk])] {
    try {
      if (const auto parsing = wanted.lock()) parsing->get(*file, chunk);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
      // It fails again for the batch that needs this chunk, after the batches before that one.
    }
  });
}

void ChunkCache::drop_all_but(std::span<const int64_t> needed, std::span<const int64_t> upcoming) {
  // A bucket's rows may have been read from further on than is parsed ahead, but with no gap.
  const auto near = upcoming.first(std::min<size_t>(chunks_ahead_ + held_.size(), upcoming.size()));
  std::vector<int64_t> wanted(needed.begin(), needed.end());
  wanted.insert(wanted.end(), near.begin(), near.end());
  std::ranges::sort(wanted);
  std::erase_if(held_, [&](int64_t chunk) {
    if (std::ranges::binary_search(wanted, chunk)) return false;
    parsings_[chunk] = nullptr;
    readable_[chunk] = nullptr;
    return true;
  });
}

}  // namespace hr::ctf
