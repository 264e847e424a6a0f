// The parsers on damaged input and on several threads, for the sanitizers to watch.

#include <unistd.h>

#include <cstdio>
#include <fstream>
#include <string>
#include <vector>

#include "base/random.hpp"
#include "check.hpp"
#include "data/ctf/ctf_source.hpp"
#include "data/feeder.hpp"
#include "data/files/array_file.hpp"
#include "data/files/inflate.hpp"

namespace hr {
namespace {

using namespace std::string_literals;

class ScratchFile {
 public:
  ScratchFile() = default;
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile() { std::remove(path_.c_str()); }

  const std::string& holding(const std::string& contents) const {
    std::remove(path_.c_str());
    std::ofstream(path_, std::ios::binary) << contents;
    return path_;
  }

 private:
  std::string path_ = concat("headrace-test-", getpid());
};

// Overwrites a few bytes with others of the text or with any, and may cut it short.
std::string damage(std::string text, uint64_t key) {
  uint64_t counter = 0;
  const auto below = [&](size_t limit) { return random_bits(key, counter++) % limit; };
  for (size_t edits = 1 + below(3); edits > 0; --edits) {
    const char byte = below(2) == 0 ? text[below(text.size())] : static_cast<char>(below(256));
    text[below(text.size())] = byte;
  }
  return below(4) == 0 ? text.substr(0, below(text.size())) : text;
}

// Some damaged forms must be read and some refused, and a refusal must be about the file.
void check_damaged_forms(const std::string& whole, int trials,
                         FunctionRef<void(const std::string&)> read) {
  read(whole);
  int refused = 0;
  for (int trial = 0; trial < trials; ++trial) {
    try {
      read(damage(whole, derive_key(0, trial)));
    } catch (const Error& error) {
      CHECK(error.code() == Code::format || error.code() == Code::dtype ||
            error.code() == Code::overflow);
      ++refused;
    }
  }
  CHECK(refused > 0 && refused < trials);
}

const std::vector<ctf::ColumnFormat> kColumns = {
    {"x", "x", 2}, {"s", "s", 9, true}, {"w", "w", 1000, true, true}};

// The sum of the stream "w" over a shuffled epoch, or over its first batches.
int64_t sum_of_words(const std::string& path, const ctf::Options& options, int64_t batches) {
  Feeder feeder(*ctf::make_source(path, kColumns, options),
                {.sampling = {.batch_size = 7, .shuffle = true}});
  const int64_t ticket = feeder.begin_epoch();
  int64_t sum = 0;
  Batch batch;
  while (batches-- > 0 && feeder.next(ticket, kNoDeadline, batch) == Feeder::Outcome::batch) {
    const Tensor& words = batch.tensors.at("w");
    for (int64_t i = 0; i < words.count(); ++i) sum += words.data<int64_t>()[i];
  }
  return sum;
}

TEST(ctf_windows_are_parsed_ahead_and_may_be_abandoned) {
  std::string text;
  for (int row = 0; row < 1000; ++row) text += concat(row, " |x 1 2 |w ", row, ":1\n|s 3:4\n");
  const ScratchFile file;
  const std::string& path = file.holding(text);
  for (const int64_t window : {1, 900, 1 << 20}) {
    CHECK_EQUAL(sum_of_words(path, {100, window}, INT64_MAX), 999 * 1000 / 2);
    CHECK(sum_of_words(path, {100, window}, 2) > 0);
  }
}

TEST(ctf_survives_damage) {
  const ScratchFile file;
  const std::string text =
      "0 |x 1 -2.5e+003 |s 8:.5 0:1 |# note\r\n|w 999:1 |other 1\n"
      "12 |w 0:1|x 0.00295637000917764240 inf |s\n\n13 |x 12345678 3";
  check_damaged_forms(text, 1500, [&](const std::string& form) {
    sum_of_words(file.holding(form), {16, form.size() % 2 == 0 ? 1000 : 40}, INT64_MAX);
  });
}

TEST(array_files_survive_damage) {
  const ScratchFile file;
  const auto read = [&](const std::string& form) {
    to_tensor(read_array_file(file.holding(form), ArrayFormat::either), CopyMode::always);
  };
  check_damaged_forms("\0\0\x0C\2\0\0\0\1\0\0\0\2stuvwxyz"s, 1000, read);
  check_damaged_forms(
      "\x93NUMPY\1\0\x39\0{'descr': '>i4', 'fortran_order': True, 'shape': (1, 2)}\nabcdefgh"s,
      1500, read);
}

TEST(inflate_stays_within_its_buffers_on_any_input) {
  int finished = 0;
  for (uint64_t trial = 0; trial < 20'000; ++trial) {
    std::vector<uint8_t> input(1 + trial % 97);
    for (size_t at = 0; at < input.size(); ++at) input[at] = random_bits(derive_key(0, trial), at);
    std::vector<uint8_t> output(trial % 301);
    try {
      const Inflated result = inflate(input, output);
      CHECK(result.read <= std::ssize(input) && result.written <= std::ssize(output));
      finished += result.finished ? 1 : 0;
    } catch (const Error& error) {
      CHECK(error.code() == Code::format);
    }
  }
  CHECK(finished > 0);
}

}  // namespace
}  // namespace hr
