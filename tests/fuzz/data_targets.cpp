// The readers of data sets.

#include <algorithm>
#include <vector>

#include "data/ctf/ctf_source.hpp"
#include "data/feeder.hpp"
#include "data/files/array_file.hpp"
#include "data/files/array_header.hpp"
#include "data/files/gzip.hpp"
#include "targets.hpp"

namespace hr::fuzz {

// A file is mapped, where an overrun goes unseen, so the header is first read from the heap.
void read_array(std::string_view input) {
  if (looks_like_idx(input)) parse_idx_header(input);
  if (looks_like_npy(input)) parse_npy_header(input);
  to_tensor(read_array_file(as_file(input), ArrayFormat::either), CopyMode::always);
}

// The room for the output varies with the input's size, so that it often runs out.
void read_gzip(std::string_view input) {
  const std::span bytes(reinterpret_cast<const uint8_t*>(input.data()), input.size());
  if (!is_gzip(bytes)) return;
  std::vector<uint8_t> part(input.size() * 7 % 601);
  std::vector<uint8_t> all(1 << 14);
  const Inflated some = gunzip(bytes, part);
  const Inflated most = gunzip(bytes, all);
  require(some.written <= most.written && most.read <= std::ssize(bytes) &&
              std::equal(part.begin(), part.begin() + some.written, all.begin()),
          "less room gives the start of the same output");
}

void read_ctf(std::string_view input) {
  const std::vector<ctf::ColumnFormat> streams = {
      {"x", "x", 2}, {"s", "s", 9, true}, {"w", "w", 1000, true, true}};
  const ctf::Options options{.chunk_bytes = 16, .window_bytes = input.size() % 2 == 0 ? 1000 : 40};
  Feeder feeder(*ctf::make_source(as_file(input), streams, options),
                {.sampling = {.batch_size = 3, .shuffle = true}});
  const int64_t ticket = feeder.begin_epoch();
  Batch batch;
  while (feeder.next(ticket, kNoDeadline, batch) == Feeder::Outcome::batch) {
    const Tensor& words = batch.tensors.at("w");
    require(std::ranges::all_of(std::span(words.data<int64_t>(), words.count()),
                                [](int64_t word) { return word >= 0 && word < 1000; }),
            "indices are below their dimension");
  }
}

}  // namespace hr::fuzz
