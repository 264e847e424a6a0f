#include "data/ctf/indexed_file.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/sizes.hpp"
#include "data/crew.hpp"
#include "data/ctf/lines.hpp"

namespace hr::ctf {
namespace {

void check_stream(const Stream& stream, std::span<const Stream> all) {
  const std::string subject = concat("the stream ", quote(stream.name));
  if (stream.indices && !stream.sparse) fail(Code::value, subject, " must be sparse to be indices");
  const int64_t most = stream.indices ? kMostIndexDimension : kMostDimension;
  if (stream.dimension < 1 || stream.dimension > most) {
    fail(Code::value, subject, " has the dimension ", stream.dimension,
         ", which must be from 1 to ", most);
  }
  if (stream.alias.empty() || stream.alias.starts_with('#') ||
      stream.alias.find_first_of(" \t\r\n|") != std::string::npos) {
    fail(Code::name, subject, " cannot be called ", quote(stream.alias),
         " in a file; give an alias ", "that has no blank or '|' and does not start with '#'");
  }
  if (std::ranges::count(all, stream.alias, &Stream::alias) > 1) {
    fail(Code::name, "more than one stream is called ", quote(stream.alias), " in the file");
  }
}

std::vector<Stream> checked(std::vector<Stream> streams, const Options& options) {
  if (streams.empty()) fail(Code::value, "the source has no streams");
  for (const Stream& stream : streams) check_stream(stream, streams);
  if (options.chunk_bytes < 1 || options.chunk_bytes > kMostChunkBytes) {
    fail(Code::value, "chunk_bytes must be from 1 to ", kMostChunkBytes, ", not ",
         options.chunk_bytes);
  }
  if (options.window_bytes < 1) {
    fail(Code::value, "window_bytes must be at least 1, not ", options.window_bytes);
  }
  return streams;
}

uint32_t longest_in(const Chunk& chunk, int64_t row) {
  int64_t longest = 0;
  for (const Samples& samples : chunk.streams) longest = std::max(longest, samples.length(row));
  return static_cast<uint32_t>(longest);
}

}  // namespace

IndexedFile::IndexedFile(std::string_view path, std::vector<Stream> streams, const Options& options)
    : streams_(checked(std::move(streams), options)),
      file_(path),
      sequences_(has_sequence_ids(file_)) {
  for (const Stream& stream : streams_) {
    StreamSpec spec{stream.name, stream.indices ? DType::int64 : DType::float32, {}, sequences_};
    if (!stream.indices) spec.item = {stream.dimension};
    check_new_stream(spec, specs_);
    specs_.push_back(std::move(spec));
  }
  const int64_t chunk_bytes = std::min(options.chunk_bytes, options.window_bytes);
  offsets_ = cut_into_chunks(file_, sequences_, chunk_bytes);
  const bool fits = file_.size() <= options.window_bytes;
  index(fits ? Depth::values : Depth::outline);
  // Long sequences make chunks larger than was asked for, and then fewer fit.
  const int64_t mean_chunk_bytes = divide_up(file_.size(), blocks_.count());
  blocks_.per_window =
      fits ? blocks_.count() : std::max<int64_t>(options.window_bytes / mean_chunk_bytes, 1);
}

void IndexedFile::index(Depth depth) {
  constexpr int64_t kChunksAtATime = 256;
  const int64_t count = std::ssize(offsets_) - 1;
  std::vector<bool> present(streams_.size());
  std::vector<std::string> undeclared;
  Crew crew;
  for (int64_t first = 0; first < count; first += kChunksAtATime) {
    std::vector<Chunk> chunks(std::min(kChunksAtATime, count - first));
    crew.run(std::ssize(chunks), [&](int64_t i) { chunks[i] = parse(first + i, depth); });
    for (Chunk& chunk : chunks) {
      blocks_.starts.push_back(blocks_.rows() + chunk.rows);
      for (int64_t row = 0; sequences_ && row < chunk.rows; ++row) {
        longest_lengths_.push_back(longest_in(chunk, row));
      }
      for (size_t stream = 0; stream < streams_.size(); ++stream) {
        if (chunk.streams[stream].count > 0) present[stream] = true;
      }
      if (chunk.undeclared.size() > undeclared.size()) undeclared = chunk.undeclared;
      if (depth == Depth::values) kept_.push_back(std::make_shared<Chunk>(std::move(chunk)));
    }
  }
  if (blocks_.rows() == 0) fail(Code::format, file_.path(), ": the file has no samples");
  if (const auto absent = std::ranges::find(present, false); absent != present.end()) {
    const Stream& stream = streams_[absent - present.begin()];
    fail(Code::format, file_.path(), ", stream ", quote(stream.name), ": no line has '|",
         stream.alias, "'", undeclared_hint(undeclared));
  }
}

std::shared_ptr<const Chunk> IndexedFile::load(int64_t chunk) const {
  if (kept()) return kept_[chunk];
  auto parsed = std::make_shared<const Chunk>(parse(chunk, Depth::values));
  if (parsed->rows != blocks_.starts[chunk + 1] - blocks_.starts[chunk]) {
    fail(Code::format, file_.path(), ": the file has changed since it was opened");
  }
  return parsed;
}

Chunk IndexedFile::parse(int64_t chunk, Depth depth) const {
  return parse_chunk(file_, offsets_[chunk], offsets_[chunk + 1], {streams_, sequences_}, depth);
}

}  // namespace hr::ctf
