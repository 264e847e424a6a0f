#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/worker_pool.hpp"
#include "data/ctf/indexed_file.hpp"

namespace hr::ctf {

// The chunks that one feeder holds: those that it is reading, and those being parsed ahead of it.
class ChunkCache {
 public:
  struct Row {
    const Chunk& chunk;
    int64_t index;
  };

  ChunkCache(std::shared_ptr<const IndexedFile> file, bool shuffle);

  // Makes `rows` readable. It parses ahead into `upcoming`, and drops the chunks that are in
  // neither.
  void move_to(std::span<const int64_t> rows, std::span<const int64_t> upcoming);

  // One of the latest `rows`. It may be called from several threads.
  Row find(int64_t row) const;

 private:
  class Parsing;

  void start_parsing(int64_t chunk);
  void drop_all_but(std::span<const int64_t> needed, std::span<const int64_t> upcoming);

  std::shared_ptr<const IndexedFile> file_;
  int64_t chunks_ahead_;

  // By chunk, and mostly null.
  std::vector<std::shared_ptr<Parsing>> parsings_;
  std::vector<const Chunk*> readable_;

  std::vector<int64_t> held_;  // The chunks that have a parsing.
  size_t last_upcoming_count_ = 0;
  WorkerPool workers_;
};

}  // namespace hr::ctf
