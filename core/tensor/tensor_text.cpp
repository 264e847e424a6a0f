#include "tensor/tensor_text.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <span>
#include <utility>
#include <vector>

#include "base/text.hpp"

namespace hr {
namespace {

constexpr std::string_view kOpening = "Tensor(";
constexpr int64_t kMostPrintedWhole = 1000;
constexpr int64_t kLineWidth = 80;
constexpr int kDecimals = 4;

// One notation for all the numbers, so that their points line up.
std::vector<std::string> spell_floats(const std::vector<double>& numbers) {
  double smallest = INFINITY;
  double largest = 0;
  bool whole = true;
  for (const double number : numbers) {
    if (!std::isfinite(number) || number == 0) continue;
    smallest = std::min(smallest, std::abs(number));
    largest = std::max(largest, std::abs(number));
    whole = whole && number == std::trunc(number);
  }
  const bool scientific = largest > 1e8 || smallest < 1e-4 || largest / smallest > 1000;
  const auto notation = scientific ? std::chars_format::scientific : std::chars_format::fixed;
  const int decimals = whole && !scientific ? 0 : kDecimals;
  std::vector<std::string> words;
  for (const double number : numbers) {
    std::array<char, 32> digits{};
    char* const first = digits.data();
    std::string& word = words.emplace_back(
        first, std::to_chars(first, first + digits.size(), number, notation, decimals).ptr);
    if (std::isnan(number)) word = "nan";  // Whatever its sign.
    if (std::isfinite(number) && decimals == 0) word += '.';
  }
  return words;
}

// The elements of a host tensor at these places in its memory.
std::vector<std::string> spell_elements(const Tensor& tensor, const std::vector<int64_t>& places) {
  std::vector<double> floats;
  std::vector<std::string> words;
  visit_dtype(tensor.dtype(), [&]<class Element>(Element) {
    for (const int64_t place : places) {
      const Element element = tensor.data<Element>()[place];
      if constexpr (std::is_floating_point_v<Element>) {
        floats.push_back(element);
      } else if constexpr (std::is_same_v<Element, Bool>) {
        words.emplace_back(element != Bool{} ? "True" : "False");
      } else {
        words.push_back(concat(int64_t{element}));
      }
    }
  });
  return floats.empty() ? words : spell_floats(floats);
}

// Which elements of a tensor that has any are printed, and where.
class PrintLayout {
 public:
  // With many short axes, even three at each end would be too many.
  explicit PrintLayout(const Shape& shape) : shape_(shape) {
    if (shape.count() > kMostPrintedWhole) edge_ = 3;
    while (edge_ > 1 && shown_count() > 2 * kMostPrintedWhole) --edge_;
  }

  // In the order in which they are printed.
  std::vector<int64_t> places() const {
    std::vector<int64_t> outer{0};
    for (int axis = 0; axis < shape_.rank(); ++axis) {
      std::vector<int64_t> inner;
      for (const int64_t place : outer) {
        for (int64_t index = 0; index < shown(axis); ++index) {
          const int64_t skipped = index < edge_ ? 0 : shape_[axis] - shown(axis);
          inner.push_back(place * shape_[axis] + index + skipped);
        }
      }
      outer = std::move(inner);
    }
    return outer;
  }

  // Of the axes from `axis` on. It uses up one of `words`, which are equally wide, for each place.
  std::string nest(std::span<const std::string>& words, int axis = 0) const {
    if (axis == shape_.rank()) return std::exchange(words, words.subspan(1)).front();
    const int64_t indent = std::ssize(kOpening) + axis + 1;
    const int inner_axes = shape_.rank() - axis - 1;
    const int64_t per_line =
        inner_axes > 0 ? 1
                       : std::max<int64_t>(1, (kLineWidth - indent) / (std::ssize(words[0]) + 2));
    const std::string next_line =
        concat(",", std::string(std::max(inner_axes, 1), '\n'), std::string(indent, ' '));
    std::string text = "[";
    int64_t items = 0;
    const auto add = [&](const std::string& item) {
      if (items > 0) text += items % per_line == 0 ? next_line : ", ";
      text += item;
      ++items;
    };
    for (int64_t index = 0; index < shown(axis); ++index) {
      if (index == edge_ && shown(axis) < shape_[axis]) add("...");
      add(nest(words, axis + 1));
    }
    return text + "]";
  }

 private:
  int64_t shown(int axis) const { return std::min(shape_[axis], 2 * edge_); }

  int64_t shown_count() const {
    int64_t count = 1;
    for (int axis = 0; axis < shape_.rank(); ++axis) count *= shown(axis);
    return count;
  }

  Shape shape_;
  int64_t edge_ = kMostPrintedWhole;  // How many are shown at each end of an axis.
};

std::string spell_values(const Tensor& tensor) {
  const Tensor host = tensor.to(host_device());
  host.storage()->wait();
  if (host.count() == 0) return "[]";
  const PrintLayout layout(host.shape());
  std::vector<std::string> words = spell_elements(host, layout.places());
  size_t width = 0;
  for (const std::string& word : words) width = std::max(width, word.size());
  for (std::string& word : words) word.insert(0, width - word.size(), ' ');
  std::span<const std::string> unused(words);
  return layout.nest(unused);
}

}  // namespace

std::string to_text(const Tensor& tensor) {
  const std::string text = concat(kOpening, spell_values(tensor), ",");
  const std::string facts =
      concat(tensor.shape().rank() > 0 ? concat("shape=", tensor.shape(), ", ") : "",
             "dtype=", tensor.dtype(), ", device=", quote(tensor.device().name()), ")");
  const size_t last_line = text.size() - (text.rfind('\n') + 1);
  const bool fits = std::cmp_less(last_line + facts.size(), kLineWidth);
  return concat(text, fits ? " " : "\n" + std::string(kOpening.size(), ' '), facts);
}

}  // namespace hr
