#include "data/files/inflate.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "base/error.hpp"

namespace hr {
namespace {

static_assert(std::endian::native == std::endian::little);

[[noreturn]] void fail_corrupt(const char* what) {
  fail(Code::format, "the compressed data is corrupt: ", what);
}

// Bits, lowest first. Past the input's end it gives zeros, so that decoding need not look out for
// the end: it is noticed at a later refill, or by bytes_read.
class BitReader {
 public:
  explicit BitReader(std::span<const uint8_t> input) : input_(input) {}

  // Leaves 56 bits or more to take: enough for a length and a distance.
  void refill() {
    uint64_t word = 0;
    if (next_ + sizeof word <= input_.size()) [[likely]] {
      std::memcpy(&word, input_.data() + next_, sizeof word);
    } else {
      bytes_read();
      for (size_t at = next_; at < input_.size(); ++at) {
        word |= uint64_t{input_[at]} << (8 * (at - next_));
      }
    }
    bits_ |= word << count_;
    next_ += (63 - count_) / 8;
    count_ |= 56;
  }

  uint32_t peek(unsigned count) const { return bits_ & ((1U << count) - 1); }

  void drop(unsigned count) {
    bits_ >>= count;
    count_ -= count;
  }

  uint32_t take(unsigned count) {
    const uint32_t value = peek(count);
    drop(count);
    return value;
  }

  // A byte that is partly taken counts.
  size_t bytes_read() const {
    const size_t read = next_ - count_ / 8;
    if (read > input_.size()) fail_truncated_compression();
    return read;
  }

  // Starts at the next whole byte.
  const uint8_t* take_bytes(size_t count) {
    const size_t start = bytes_read();
    if (count > input_.size() - start) fail_truncated_compression();
    next_ = start + count;
    bits_ = count_ = 0;
    return input_.data() + start;
  }

  // Zeros from past the end can look like corruption.
  [[noreturn]] void reject(const char* what) const {
    bytes_read();
    fail_corrupt(what);
  }

 private:
  std::span<const uint8_t> input_;
  size_t next_ = 0;
  uint64_t bits_ = 0;
  unsigned count_ = 0;
};

// A canonical Huffman code. One look-up decodes all but the rare long codes.
class Huffman {
 public:
  static constexpr unsigned kMostSymbols = 288;

  explicit Huffman(std::span<const uint8_t> lengths) {
    for (const uint8_t length : lengths) ++counts_[length];
    std::array<unsigned, kLongest + 1> next_code{};
    std::array<unsigned, kLongest + 1> next_place{};
    for (unsigned length = 1, code = 0, place = 0; length <= kLongest; ++length, code *= 2) {
      next_code[length] = code;
      next_place[length] = place;
      code += counts_[length];
      place += counts_[length];
      if (code > 1U << length) fail_corrupt("a block has more codes than fit");
    }
    for (unsigned symbol = 0; symbol < lengths.size(); ++symbol) {
      const unsigned length = lengths[symbol];
      if (length == 0) continue;
      symbols_[next_place[length]++] = symbol;
      if (length > kTableBits) continue;
      const unsigned code = next_code[length]++;
      unsigned reversed = 0;
      for (unsigned bit = 0; bit < length; ++bit) reversed = reversed << 1 | (code >> bit & 1);
      for (; reversed < table_.size(); reversed += 1U << length) {
        table_[reversed] = symbol << 4 | length;
      }
    }
  }

  [[gnu::always_inline]] unsigned decode(BitReader& reader) const {
    unsigned entry = table_[reader.peek(kTableBits)];
    if (entry == 0) [[unlikely]] {
      entry = search(reader);
    }
    reader.drop(entry & 15);
    return entry >> 4;
  }

 private:
  static constexpr unsigned kLongest = 15;
  static constexpr unsigned kTableBits = 11;

  unsigned search(BitReader reader) const {
    unsigned rank = 0;  // Among the codes of this length and the prefixes of longer ones.
    for (unsigned length = 1, place = 0; length <= kLongest; ++length) {
      rank = rank << 1 | reader.take(1);
      if (rank < counts_[length]) return symbols_[place + rank] << 4 | length;
      rank -= counts_[length];
      place += counts_[length];
    }
    reader.reject("a code stands for nothing");
  }

  std::array<uint16_t, 1U << kTableBits> table_{};  // symbol << 4 | length, or 0.
  std::array<uint16_t, kLongest + 1> counts_{};     // Of each length.
  std::array<uint16_t, kMostSymbols> symbols_{};    // In the order of their codes.
};

struct BlockCodes {
  Huffman literals;  // And lengths, and the block's end.
  Huffman distances;
};

// A symbol for `base` plus the number in the next `bits` bits.
struct Range {
  uint16_t base;
  uint16_t bits;
};

// The first 2 * `group` ranges have no bits, and then each group has one more than the last.
template <size_t Count>
constexpr std::array<Range, Count> make_ranges(uint16_t base, size_t group) {
  std::array<Range, Count> ranges{};
  for (size_t symbol = 0; symbol < Count; ++symbol) {
    ranges[symbol] = {base, static_cast<uint16_t>(std::max<size_t>(symbol / group, 1) - 1)};
    base += 1 << ranges[symbol].bits;
  }
  return ranges;
}

constexpr unsigned kEndOfBlock = 256;
constexpr auto kDistances = make_ranges<30>(1, 2);
constexpr auto kLengths = [] {
  auto ranges = make_ranges<29>(3, 4);
  ranges.back() = {258, 0};
  return ranges;
}();

BlockCodes fixed_codes() {
  std::array<uint8_t, Huffman::kMostSymbols> literals{};
  literals.fill(8);
  std::fill(&literals[144], &literals[256], 9);
  std::fill(&literals[256], &literals[280], 7);
  std::array<uint8_t, 32> distances{};
  distances.fill(5);
  return {Huffman(literals), Huffman(distances)};
}

BlockCodes read_codes(BitReader& reader) {
  constexpr std::array<uint8_t, 19> kOrder = {16, 17, 18, 0, 8,  7, 9,  6, 10, 5,
                                              11, 4,  12, 3, 13, 2, 14, 1, 15};
  const unsigned literal_count = reader.take(5) + 257;
  const unsigned total = literal_count + reader.take(5) + 1;
  std::array<uint8_t, kOrder.size()> header_lengths{};
  for (const uint8_t symbol : std::span(kOrder).first(reader.take(4) + 4)) {
    reader.refill();
    header_lengths[symbol] = reader.take(3);
  }
  reader.bytes_read();
  const Huffman header(header_lengths);

  std::array<uint8_t, Huffman::kMostSymbols + 32> lengths{};
  for (unsigned filled = 0; filled < total;) {
    reader.refill();
    const unsigned symbol = header.decode(reader);
    if (symbol < 16) {
      lengths[filled++] = symbol;
      continue;
    }
    const bool repeats = symbol == 16;
    const unsigned run = symbol == 18 ? reader.take(7) + 11 : reader.take(repeats ? 2 : 3) + 3;
    if ((repeats && filled == 0) || filled + run > total)
      reader.reject("a block's header is wrong");
    std::fill_n(&lengths[filled], run, repeats ? lengths[filled - 1] : 0);
    filled += run;
  }
  reader.bytes_read();
  const auto all = std::span(lengths).first(total);
  return {Huffman(all.first(literal_count)), Huffman(all.subspan(literal_count))};
}

// Repeats earlier output. It may write junk after the `length` bytes, but not past `end`.
void copy_match(uint8_t* out, size_t distance, size_t length, const uint8_t* end) {
  constexpr size_t kStep = 16;
  const uint8_t* from = out - distance;
  const bool has_slack = length + kStep <= static_cast<size_t>(end - out);
  if (has_slack && distance >= kStep) {
    for (size_t at = 0; at < length; at += kStep) std::memcpy(out + at, from + at, kStep);
  } else if (has_slack && distance == 1) {
    for (size_t at = 0; at < length; at += kStep) std::memset(out + at, *from, kStep);
  } else {
    for (size_t at = 0; at < length; ++at) out[at] = from[at];
  }
}

class Inflater {
 public:
  Inflater(std::span<const uint8_t> input, std::span<uint8_t> output)
      : reader_(input), begin_(output.data()), out_(begin_), end_(begin_ + output.size()) {}

  Inflated run() {
    bool finished = true;
    for (bool last = false; finished && !last;) {
      reader_.refill();
      last = reader_.take(1) != 0;
      switch (reader_.take(2)) {
        case 0: finished = copy_stored_block(); break;
        case 1: finished = decode_block(fixed_codes()); break;
        case 2: finished = decode_block(read_codes(reader_)); break;
        default: reader_.reject("a block is of no known type");
      }
    }
    return {static_cast<int64_t>(reader_.bytes_read()), out_ - begin_, finished};
  }

 private:
  // These two return false if the output has no room for the whole block.

  bool copy_stored_block() {
    std::array<uint16_t, 2> sizes{};
    std::memcpy(sizes.data(), reader_.take_bytes(sizeof sizes), sizeof sizes);
    if ((sizes[0] ^ sizes[1]) != 0xFFFF) fail_corrupt("a stored block's length is wrong");
    const size_t fitting = std::min<size_t>(sizes[0], end_ - out_);
    out_ = std::copy_n(reader_.take_bytes(sizes[0]), fitting, out_);
    return fitting == sizes[0];
  }

  bool decode_block(const BlockCodes& codes) {
    // Local copies stay in registers. Members would be reloaded after every byte that is stored.
    BitReader reader = reader_;
    uint8_t* out = out_;
    const uint8_t* const end = end_;
    const auto leave = [&](bool finished) {
      reader_ = reader;
      out_ = out;
      return finished;
    };
    while (true) {
      reader.refill();
      const unsigned symbol = codes.literals.decode(reader);
      if (symbol == kEndOfBlock) return leave(true);
      if (out == end) return leave(false);
      if (symbol < kEndOfBlock) {
        *out++ = symbol;
        continue;
      }
      if (symbol - kEndOfBlock > kLengths.size()) reader.reject("a length is out of range");
      const Range lengths = kLengths[symbol - kEndOfBlock - 1];
      const size_t length = lengths.base + reader.take(lengths.bits);
      const unsigned far = codes.distances.decode(reader);
      if (far >= kDistances.size()) reader.reject("a distance is out of range");
      const ptrdiff_t distance = kDistances[far].base + reader.take(kDistances[far].bits);
      if (distance > out - begin_) reader.reject("it refers to data before its start");
      const size_t fitting = std::min<size_t>(length, end - out);
      copy_match(out, distance, fitting, end);
      out += fitting;
      if (fitting < length) return leave(false);
    }
  }

  BitReader reader_;
  uint8_t* begin_;
  uint8_t* out_;
  uint8_t* end_;
};

}  // namespace

Inflated inflate(std::span<const uint8_t> input, std::span<uint8_t> output) {
  return Inflater(input, output).run();
}

void fail_truncated_compression() {
  fail(Code::format, "the file is truncated: its compressed data ends too soon");
}

}  // namespace hr
