#include "data/gather/convert.hpp"

#include <cstring>

namespace hr {
namespace {

template <class To, class From, class Function>
std::byte* transform(const std::byte* __restrict from, int64_t count, std::byte* __restrict to,
                     Function function) {
  for (int64_t i = 0; i < count; ++i) {
    From value;
    std::memcpy(&value, from + i * sizeof(From), sizeof(From));
    reinterpret_cast<To*>(to)[i] = function(value);
  }
  return to + count * sizeof(To);
}

template <class Element>
std::byte* copy_loop(const Conversion& /*conversion*/, const std::byte* from, int64_t count,
                     std::byte* to) {
  if (count > 0) std::memcpy(to, from, count * sizeof(Element));
  return to + count * sizeof(Element);
}

template <class To, class From>
std::byte* cast_loop(const Conversion& /*conversion*/, const std::byte* from, int64_t count,
                     std::byte* to) {
  return transform<To, From>(from, count, to, [](From value) { return element_cast<To>(value); });
}

template <class To, class From>
std::byte* rescale_loop(const Conversion& conversion, const std::byte* from, int64_t count,
                        std::byte* to) {
  const auto scale = static_cast<RescalingType<To, From>>(conversion.scale);
  const auto offset = static_cast<RescalingType<To, From>>(conversion.offset);
  return transform<To, From>(from, count, to,
                             [=](From value) { return rescale<To>(value, scale, offset); });
}

}  // namespace

Converter::Converter(const Conversion& conversion) : conversion_(conversion) {
  loop_ = visit_dtype(conversion.from, [&]<class From>(From) {
    return visit_dtype(conversion.to, [&]<class To>(To) -> Loop {
      if (conversion.rescales()) return rescale_loop<To, From>;
      if constexpr (std::is_same_v<To, From>) {
        return copy_loop<To>;
      } else {
        return cast_loop<To, From>;
      }
    });
  });
}

}  // namespace hr
