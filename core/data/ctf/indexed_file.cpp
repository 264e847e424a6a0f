#include "data/ctf/indexed_file.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/sizes.hpp"
#include "base/worker_pool.hpp"
#include "data/ctf/lines.hpp"

namespace hr::ctf {
namespace {

void check_column(const ColumnFormat& column, std::span<const ColumnFormat> all) {
  const std::string subject = concat("the stream ", quote(column.name));
  if (column.indices && !column.sparse) fail(Code::value, subject, " must be sparse to be indices");
  const int64_t most = column.indices ? kMostIndexDimension : kMostDimension;
  if (column.dimension < 1 || column.dimension > most) {
    fail(Code::value, subject, " has the dimension ", column.dimension,
         ", which must be from 1 to ", most);
  }
  if (column.alias.empty() || column.alias.starts_with('#') ||
      column.alias.find_first_of(" \t\r\n|") != std::string::npos) {
    fail(Code::name, subject, " cannot be called ", quote(column.alias),
         " in a file; give an alias ", "that has no blank or '|' and does not start with '#'");
  }
  if (std::ranges::count(all, column.alias, &ColumnFormat::alias) > 1) {
    fail(Code::name, "more than one stream is called ", quote(column.alias), " in the file");
  }
}

std::vector<ColumnFormat> checked(std::vector<ColumnFormat> columns, const Options& options) {
  if (columns.empty()) fail(Code::value, "the source has no streams");
  for (const ColumnFormat& column : columns) check_column(column, columns);
  if (options.chunk_bytes < 1 || options.chunk_bytes > kMostChunkBytes) {
    fail(Code::value, "chunk_bytes must be from 1 to ", kMostChunkBytes, ", not ",
         options.chunk_bytes);
  }
  if (options.window_bytes < 1) {
    fail(Code::value, "window_bytes must be at least 1, not ", options.window_bytes);
  }
  return columns;
}

uint32_t longest_in(const Chunk& chunk, int64_t row) {
  int64_t longest = 0;
  for (const Samples& samples : chunk.columns) longest = std::max(longest, samples.length(row));
  return static_cast<uint32_t>(longest);
}

}  // namespace

IndexedFile::IndexedFile(std::string_view path, std::vector<ColumnFormat> columns,
                         const Options& options)
    : columns_(checked(std::move(columns), options)),
      file_(path),
      sequences_(has_sequence_ids(file_)) {
  for (const ColumnFormat& column : columns_) {
    ColumnSpec spec{column.name, column.indices ? DType::int64 : DType::float32, {}, sequences_};
    if (!column.indices) spec.item = {column.dimension};
    check_new_column(spec, specs_);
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
  std::vector<bool> present(columns_.size());
  std::vector<std::string> undeclared;
  WorkerPool workers;
  for (int64_t first = 0; first < count; first += kChunksAtATime) {
    std::vector<Chunk> chunks(std::min(kChunksAtATime, count - first));
    workers.run(std::ssize(chunks), [&](int64_t i) { chunks[i] = parse(first + i, depth); });
    for (Chunk& chunk : chunks) {
      blocks_.starts.push_back(blocks_.rows() + chunk.rows);
      for (int64_t row = 0; sequences_ && row < chunk.rows; ++row) {
        longest_lengths_.push_back(longest_in(chunk, row));
      }
      for (size_t column = 0; column < columns_.size(); ++column) {
        if (chunk.columns[column].count > 0) present[column] = true;
      }
      if (chunk.undeclared.size() > undeclared.size()) undeclared = chunk.undeclared;
      if (depth == Depth::values) kept_.push_back(std::make_shared<Chunk>(std::move(chunk)));
    }
  }
  if (blocks_.rows() == 0) fail(Code::format, file_.path(), ": the file has no samples");
  if (const auto absent = std::ranges::find(present, false); absent != present.end()) {
    const ColumnFormat& column = columns_[absent - present.begin()];
    fail(Code::format, file_.path(), ", stream ", quote(column.name), ": no line has '|",
         column.alias, "'", undeclared_hint(undeclared));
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
  return parse_chunk(file_, offsets_[chunk], offsets_[chunk + 1], {columns_, sequences_}, depth);
}

}  // namespace hr::ctf
