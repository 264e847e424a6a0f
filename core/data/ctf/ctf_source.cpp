#include "data/ctf/ctf_source.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "data/ctf/chunk_cache.hpp"
#include "data/sources/table_source.hpp"

namespace hr::ctf {
namespace {

template <class Element>
const std::byte* bytes_at(const Element* elements) {
  return reinterpret_cast<const std::byte*>(elements);
}

class CtfColumn final : public Column {
 public:
  CtfColumn(const IndexedFile& file, const ChunkCache& cache, size_t index)
      : Column(file.specs()[index]), format_(file.columns()[index]), cache_(cache), index_(index) {}

  int64_t length(int64_t row) const override {
    const auto [chunk, index] = cache_.find(row);
    return chunk.columns[index_].length(index);
  }

  void gather(std::span<const int64_t> rows, int64_t steps, const Converter& convert,
              std::byte* out) const override {
    const int64_t row_bytes = steps * byte_size(convert.conversion().to, spec().item);
    for (const int64_t row : rows) {
      const auto [chunk, index] = cache_.find(row);
      const Samples& samples = chunk.columns[index_];
      std::byte* padding =
          write(samples, samples.first(index), samples.first(index + 1), convert, out);
      out += row_bytes;
      std::memset(padding, 0, out - padding);
    }
  }

 private:
  // The samples [first, last). Returns the end of what it wrote.
  std::byte* write(const Samples& samples, int64_t first, int64_t last, const Converter& convert,
                   std::byte* out) const {
    const int64_t dimension = format_.dimension;
    if (!format_.sparse) {
      return convert(bytes_at(samples.values.data() + first * dimension),
                     (last - first) * dimension, out);
    }
    for (int64_t sample = first; sample < last; ++sample) {
      if (format_.indices) {
        const int64_t index = samples.indices[sample];
        out = convert(bytes_at(&index), 1, out);
      } else {
        out = write_sparse(samples, sample, convert, out);
      }
    }
    return out;
  }

  // An offset applies to the zeros too, so they go through the conversion as well.
  std::byte* write_sparse(const Samples& samples, int64_t sample, const Converter& convert,
                          std::byte* out) const {
    static constexpr std::array<float, 1024> kZeros{};
    std::byte* end = out;
    for (int64_t left = format_.dimension; left > 0; left -= std::ssize(kZeros)) {
      end = convert(bytes_at(kZeros.data()), std::min(left, std::ssize(kZeros)), end);
    }
    const int64_t element_bytes = size_of(convert.conversion().to);
    for (size_t pair = samples.sample_starts[sample]; pair < samples.sample_starts[sample + 1];
         ++pair) {
      convert(bytes_at(&samples.values[pair]), 1, out + samples.indices[pair] * element_bytes);
    }
    return end;
  }

  const ColumnFormat& format_;
  const ChunkCache& cache_;
  size_t index_;
};

class CtfTable final : public Table {
 public:
  explicit CtfTable(const std::shared_ptr<const IndexedFile>& file)
      : Table(file->specs(), file->blocks()), file_(file) {}

  int64_t longest_length(int64_t row) const override { return file_->longest_length(row); }

  Cursor open(const Sampling& sampling) const override {
    const auto cache = std::make_shared<ChunkCache>(file_, sampling.shuffles());
    Columns columns;
    for (size_t index = 0; index < file_->columns().size(); ++index) {
      columns.push_back(std::make_shared<CtfColumn>(*file_, *cache, index));
    }
    return [cache, columns](Gatherer& gatherer, const Selection& selection, auto upcoming) {
      cache->move_to(selection.rows, upcoming);
      return gatherer.gather(columns, selection.rows, selection.leading);
    };
  }

 private:
  std::shared_ptr<const IndexedFile> file_;
};

}  // namespace

std::shared_ptr<Source> make_source(std::string_view path, std::vector<ColumnFormat> columns,
                                    const Options& options) {
  return std::make_shared<TableSource>(
      std::make_shared<CtfTable>(std::make_shared<IndexedFile>(path, std::move(columns), options)));
}

}  // namespace hr::ctf
