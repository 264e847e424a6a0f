// What an op is. A composite op says what it is made of, with `lower`. A primitive says how it
// runs, with `formula` or `bind`, and what its gradient is made of. Both say what they accept and
// give, with `infer`. A public op's methods in Python, C# and C, and its entry in the reference,
// are generated from this record: see docs/internals/adding-an-op.md.
#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "graph/attributes.hpp"
#include "graph/node.hpp"

namespace hr {

class Backprop;
class Binder;
class Frame;
class KernelTable;
class Lowering;
class Operands;
class Term;
struct Formula;

using ValueTypes = std::vector<ValueType>;
using Terms = std::vector<Term>;

// A primitive's work for one set of shapes. Empty if its outputs are only views.
using Launch = std::function<void(const Frame&)>;

struct InputSpec {
  enum class Kind : uint8_t {
    required,
    optional,
    variadic,    // One or more. It comes last.
    shape_only,  // Its elements are not read, so they need not be kept, or even computed.
  };
  // What a binding accepts in place of a value, and turns into a constant.
  enum class Literal : uint8_t {
    none,
    number,    // It takes the dtype of the other such inputs, or else of the first input.
    integers,  // They are int64, whatever the other inputs are.
  };
  std::string_view name;
  Kind kind = Kind::required;
  std::string_view doc;
  Literal literal = Literal::none;

  // If it is images that the CPU takes in either layout: the attribute that says channels last.
  std::string_view layout_flag;

  // Integers that decide a shape, and so are needed on the host before the op can be bound.
  bool is_size() const { return kind == Kind::shape_only && literal == Literal::integers; }
};

struct ParameterSpec {
  std::string name;  // After "<layer>.".
  Shape shape;
  Initializer initializer;
  bool statistic = false;  // As in Value.
};

// How a primitive's CPU kernel reads quantized weights.
struct WeightUse {
  std::optional<PanelLayout> layout;  // Without one, it picks whole rows.

  // Whether it is as fast as with float32 weights: with int8, and with any other encoding.
  bool takes_int8 = true;
  bool takes_others = true;
  bool needs_dot_product = false;  // For that to hold with int8, the processor must have one.

  bool takes_grid = false;  // See ops::take_grid.

  // Of weights in these panels, or in none.
  bool takes(Encoding encoding, const std::optional<PanelLayout>& panels) const {
    const bool has_rows = !panels || (!panels->transposed && panels->taps == 1);
    return (encoding == Encoding::int8 ? takes_int8 : takes_others) &&
           (layout ? layout == panels : has_rows);
  }
};

// What the compiler's rewrites may rely on. They never look at an op's name.
enum class Trait : uint8_t {
  commutative,
  permutes_axes,       // As `transpose` does, with its attribute.
  reshapes,            // Its result is input 0's elements in their order, in another shape.
  works_along_axis,    // It minds the order of the axes only through its attribute `axis`.
  scales_channels,     // x * scale + shift, with inputs of those names that are (channels).
  ends_in_activation,  // It has the attributes of ops::with_activation, and applies them last.
  widens_bytes,        // On the CPU, its inputs a and b may be uint8, times scale_a and scale_b.
  costly,              // Its time is not bounded by its sizes, so loaders do not fold it.
  random,              // Its result differs from call to call, so nothing folds it.

  // It multiplies by its input b, which is worth keeping packed unless the attribute `training` is
  // set. Its bias lies along the result's last axis, and the other axes may be reshaped at will.
  multiplies_matrices,

  // The data decides the first extent of its one result. It lowers to two values: the result with
  // rows to spare, and the int64 number of rows that count. See runtime/compiler/stages.hpp.
  counts_rows,

  // Control flow. See graph/blocks.hpp.
  selects_branch,
  begins_loop,
  ends_loop,
};

struct Op {
  std::string_view name;
  std::string_view doc;  // Markdown, with a paragraph on each line. The first is the summary.
  std::vector<InputSpec> inputs;
  std::vector<AttributeSpec> attributes;

  // The arguments that come first in the op's methods: "x, state(h0, c0), *, bias". A group is one
  // argument, and in Python those after the star are keyword-only. The rest follow in the default
  // order: required inputs, required attributes, optional inputs, optional attributes.
  std::string_view order;

  // The arguments that the op gained after its first release, with an entry for each later one.
  std::vector<std::string_view> additions;

  // Of a public op: "y, state(h, c)" is three values, and "parts..." as many as `infer` gives.
  std::string_view results = "y";
  std::string_view topic;  // That of its family, which all_ops fills in.

  // The ONNX op that is the same function of one float32 input. The op is exported as that, and
  // imported from it unless the importer has a rule that takes more dtypes.
  std::string_view onnx;

  bool internal = false;     // Only the compiler may use it, so it is no part of the API.
  bool elementwise = false;  // Its inputs broadcast, and the order of their axes does not matter.
  std::vector<Trait> traits;
  std::string_view layout_flag;  // Of output 0, as in InputSpec.

  // Runs when the node is added, where extents may be unknown, and again for each set of shapes.
  std::function<ValueTypes(const Operands&)> infer;

  // A layer's own parameters, which become its last inputs.
  std::function<std::vector<ParameterSpec>(const Operands&)> parameters;

  std::function<Terms(const Lowering&)> lower;
  std::function<Formula(const Operands&)> formula;
  std::function<Launch(Binder&)> bind;

  // For an op with both `lower` and `bind`: the kernel that the latter calls. The op is lowered
  // where the back end lacks that for input 0's dtype, or where a gradient is wanted and the op has
  // none. An op with neither a lowering nor a gradient is raised to only where it has this.
  const KernelTable* kernel = nullptr;

  // Nothing for an input that is no weights. `bind` finds the quantized ones in Node::quantized.
  std::function<std::optional<WeightUse>(const Operands&, int input)> weight_use;

  // Without one, no gradient flows through the op.
  std::function<void(Backprop&)> gradient;

  // One element of output 0. It is asked for if that can have symbols, and the inputs whose
  // elements are read have them. What an op is lowered to must have it if the op does.
  std::function<Symbol(const Operands&, int64_t index)> evaluate;

  bool has(Trait trait) const { return std::ranges::count(traits, trait) > 0; }
  bool gives_list() const { return results.ends_with("..."); }
  int64_t output_count() const { return 1 + std::ranges::count(results, ','); }

  // Inputs past the declared ones are of the last one's kind.
  const InputSpec& input(size_t index) const { return inputs[std::min(index, inputs.size() - 1)]; }
};

// Whether the node needs the elements of this input in memory.
inline bool reads_elements(const Node& node, size_t input) {
  return node.inputs[input] != kNoValue &&
         node.op->input(input).kind != InputSpec::Kind::shape_only &&
         !node.quantized.contains(static_cast<int>(input));
}

// "softmax(x, lengths?; axis: int = -1) -> 1".
std::string to_string(const Op& op);

// Internal ones included.
std::span<const Op> all_ops();
const Op& find_op(std::string_view name);

}  // namespace hr
