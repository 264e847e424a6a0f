#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/conversion.hpp"

namespace hr {

// A conversion on the host, with its loop chosen once.
class Converter {
 public:
  explicit Converter(const Conversion& conversion);

  // Whether it copies the bytes as they are.
  bool copies() const { return conversion_.from == conversion_.to && !conversion_.rescales(); }
  const Conversion& conversion() const { return conversion_; }

  // `from` need not be aligned. Returns the end of what it wrote.
  std::byte* operator()(const std::byte* from, int64_t count, std::byte* to) const {
    return loop_(conversion_, from, count, to);
  }

 private:
  using Loop = std::byte* (*)(const Conversion&, const std::byte*, int64_t, std::byte*);

  Conversion conversion_;
  Loop loop_;
};

}  // namespace hr
