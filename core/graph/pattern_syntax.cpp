#include "graph/pattern_syntax.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <sstream>

#include "graph/extents.hpp"

namespace hr {
namespace {

bool is_along_last_axis(const Operands& op) {
  return op.axis("axis", op.rank(0)) == op.rank(0) - 1;
}

bool is_mean_of_rows(const Operands& op) {
  if (!op.attributes().has("axis") || !op.attributes().flag("keepdims")) return false;
  const Integers& axes = op.attributes().integers("axis");
  return axes.size() == 1 && normalize_axis(axes[0], op.rank(0)) == op.rank(0) - 1;
}

bool is_mean_of_features(const Operands& op) {
  return is_mean_of_rows(op) && is_known(op.shape(0).back());
}

// Over all the axes between the first and the last, which has a fixed extent.
bool is_mean_of_pixels(const Operands& op) {
  if (!op.attributes().has("axis") || !op.attributes().flag("keepdims")) return false;
  const Integers& axes = op.attributes().integers("axis");
  const int rank = op.rank(0);
  return rank > 2 && is_known(op.shape(0).back()) && std::ssize(axes) == rank - 2 &&
         std::ranges::all_of(
             axes, [&](int64_t axis) { return normalize_axis(axis, rank) % (rank - 1) != 0; });
}

template <int Half>
bool is_half(const Operands& op) {
  if (op.node().outputs.empty() || !is_along_last_axis(op)) return false;
  const Attributes& attributes = op.attributes();
  const int64_t width = op.shape(0).back();
  const int64_t start = attributes.has("start") ? attributes.integer("start") : 0;
  return is_known(width) && op.output_shape().back() * 2 == width &&
         attributes.integer("step") == 1 && (start < 0 ? start + width : start) == Half * width / 2;
}

struct Form {
  std::string_view name;
  std::string_view op;
  bool (*condition)(const Operands&);
};

// Halves are cut and joined along the last axis.
constexpr auto kForms = std::to_array<Form>({
    {"row_mean", "mean", is_mean_of_rows},
    {"feature_mean", "mean", is_mean_of_features},
    {"pixel_mean", "mean", is_mean_of_pixels},
    {"first_half", "slice", is_half<0>},
    {"second_half", "slice", is_half<1>},
    {"join", "concat", is_along_last_axis},
});

class PatternParser {
 public:
  explicit PatternParser(std::string_view text) : text_(std::string(text)) {
    text_.imbue(std::locale::classic());
  }

  Pattern sum() {
    Pattern total = product();
    while (next() == '+' || next() == '-') {
      const bool adds = text_.get() == '+';
      total = call(adds ? "add" : "sub", {total, product()});
    }
    return total;
  }

 private:
  int next() { return (text_ >> std::ws).peek(); }

  static Pattern call(const std::string& name, std::vector<Pattern> inputs) {
    const auto* const form = std::ranges::find(kForms, name, &Form::name);
    return {.kind = Pattern::Kind::call,
            .name = name,
            .inputs = std::move(inputs),
            .op = &find_op(form != kForms.end() ? form->op : name),
            .condition = form != kForms.end() ? form->condition : nullptr};
  }

  Pattern product() {
    Pattern each = factor();
    if (next() != '*' && next() != '/') return each;
    Pattern whole{.kind = Pattern::Kind::product};
    while (true) {
      if (each.kind == Pattern::Kind::number) {
        whole.number *= each.divides ? 1 / each.number : each.number;
      } else {
        whole.inputs.push_back(each);
      }
      if (next() != '*' && next() != '/') return whole;
      const bool divides = text_.get() == '/';
      each = factor();
      each.divides = divides;
    }
  }

  Pattern factor() {
    Pattern pattern;
    if (std::isdigit(next()) != 0) {
      text_ >> pattern.number;
      return pattern;
    }
    if (next() == '-') {
      text_.get();
      return call("neg", {factor()});
    }
    pattern.kind = Pattern::Kind::variable;
    while (std::isalnum(text_.peek()) != 0 || text_.peek() == '_') {
      pattern.name += static_cast<char>(text_.get());
    }
    if (text_.peek() != '(') return pattern;
    while (text_.get() != ')') pattern.inputs.push_back(sum());
    return pattern.name.empty() ? pattern.inputs[0] : call(pattern.name, pattern.inputs);
  }

  std::istringstream text_;
};

}  // namespace

Pattern parse_pattern(std::string_view text) { return PatternParser(text).sum(); }

}  // namespace hr
