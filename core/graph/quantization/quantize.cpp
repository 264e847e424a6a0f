#include "graph/quantization/quantize.hpp"

#include <algorithm>
#include <set>

#include "base/cancellation.hpp"
#include "base/error.hpp"
#include "base/glob.hpp"
#include "kernels/context.hpp"
#include "kernels/devices.hpp"
#include "kernels/quantized.hpp"

namespace hr {
namespace {

void require_known_names(const Graph& graph, std::span<const std::string> patterns) {
  std::vector<std::string> names;
  for (const Node& node : graph.nodes()) names.push_back(node.name);
  std::set<std::string> others;
  for (const Node& node : graph.nodes()) others.insert(node.scope);
  for (const NamedValue& parameter : graph.parameters()) others.insert(parameter.name);
  others.erase("");
  names.insert(names.end(), others.begin(), others.end());
  for (const std::string& pattern : patterns) {
    require_valid_name(pattern);
    if (std::ranges::count(names, pattern) == 0)
      require_match(pattern, names, "layer or parameter");
  }
}

// A name stands for itself even if it has brackets.
bool is_excluded(const std::string& parameter, const WeightReaders& readers,
                 std::span<const std::string> patterns) {
  const auto is_named = [&](const std::string& name) {
    return std::ranges::any_of(patterns, [&](const std::string& pattern) {
      return !name.empty() && (pattern == name || matches_glob(pattern, name));
    });
  };
  return is_named(parameter) || std::ranges::any_of(readers.layers, [&](const Node* layer) {
           return is_named(layer->name) || is_named(layer->scope);
         });
}

// The form in which this processor reads the codes at least as fast as it would read float32.
std::optional<WeightUse> use_here(const QuantizedTensor& tensor, const WeightReaders& readers) {
  KernelContext context(backend_of(host_device()));
  const bool too_slow = std::ranges::any_of(readers.uses, &WeightUse::needs_dot_product) &&
                        !kernel::integer_instructions(context).has_dot_product;
  const std::optional<WeightUse> use = readers.common_use(tensor.encoding);
  if (!use || too_slow || (use->layout && !can_pack(tensor, *use->layout))) return std::nullopt;
  return use;
}

}  // namespace

Encoding encoding_from_name(std::string_view name) {
  const std::optional<Encoding> encoding = find_encoding(name);
  if (encoding && encoding != Encoding::int4) return *encoding;
  fail(Code::value, "a model can be quantized to 'int8', 'float16' or 'bfloat16', not ",
       quote(name));
}

QuantizedParameters quantize_parameters(const Graph& graph, const ReadersByWeight& all_readers,
                                        const QuantizeOptions& options) {
  const Encoding encoding = options.encoding;
  if (options.reduce_range && encoding != Encoding::int8) {
    fail(Code::value, "reduce_range is only for 'int8'");
  }
  require_known_names(graph, options.exclude);
  QuantizedParameters quantized;
  for (const auto& [id, readers] : all_readers) {
    check_cancelled();
    const Value& parameter = graph.value(id);
    // 16 bits lose so little that a smaller file is reason enough.
    const std::optional<WeightUse> use = readers.common_use(encoding);
    if ((has_scales(encoding) && !use) || is_excluded(parameter.name, readers, options.exclude)) {
      continue;
    }
    const bool transposed = use && use->layout && use->layout->transposed;
    quantized[id] = with_context(
        [&] { return concat("cannot quantize ", quote(parameter.name)); },
        [&] {
          return std::make_shared<QuantizedTensor>(quantize(
              float_values(parameter), encoding, transposed, options.reduce_range ? 63 : 127));
        });
  }
  return quantized;
}

std::map<ValueId, Tensor> arrange_quantized(Graph& graph, Device& device) {
  std::map<ValueId, Tensor> floats;
  if (!graph.is_quantized()) return floats;
  ReadersByWeight readers;
  if (device.is_host()) readers = find_weight_readers(graph);
  for (const auto& [name, id] : graph.parameters()) {
    if (!graph.value(id).quantized) continue;
    check_cancelled();
    QuantizedTensor tensor = *graph.value(id).quantized;
    const std::optional<WeightUse> use =
        readers.contains(id) ? use_here(tensor, readers.at(id)) : std::nullopt;
    if (!use) {
      floats[id] = widened(tensor).to(device);
      tensor.codes = {};
      tensor.panels.reset();
    } else if (use->layout != tensor.layout()) {
      tensor = unpacked(std::move(tensor));
      if (use->layout) tensor = packed(std::move(tensor), *use->layout);
    }
    graph.set_quantized(id, std::make_shared<QuantizedTensor>(std::move(tensor)));
  }
  return floats;
}

void refuse_quantized(const Graph& graph, std::string_view purpose) {
  for (const auto& [name, id] : graph.parameters()) {
    const QuantizedTensor* const weights = graph.value(id).quantized.get();
    if (weights == nullptr) continue;
    fail(Code::state, "a quantized model cannot ", purpose, ": ", quote(name), " is ",
         weights->encoding, ", and rounding would lose a step's small changes to it. Train the ",
         "float32 model, and quantize it afterwards");
  }
}

}  // namespace hr
