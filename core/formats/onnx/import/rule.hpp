// How one ONNX op is imported.
#pragma once

#include <functional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "formats/onnx/import/imported_value.hpp"
#include "formats/onnx/import/unsupported.hpp"

namespace hr::onnx {

// A node as the file has it.
class NodeView {
 public:
  // `used` has the names of the values that anything reads.
  NodeView(const NodeMessage& node, int64_t opset, const std::set<std::string_view>& used)
      : node_(node), opset_(opset), used_(used) {}

  const NodeMessage& message() const { return node_; }
  int64_t opset() const { return opset_; }
  const std::set<std::string_view>& used() const { return used_; }
  bool has_input(size_t index) const;
  bool wants_output(size_t index) const;

  // The node's name, or else that of its first output.
  std::string layer_name() const;

  // Null if it is absent.
  const AttributeMessage* find(std::string_view attribute) const;
  const AttributeMessage& at(std::string_view attribute) const;

  int64_t integer(std::string_view attribute, int64_t absent) const;
  bool flag(std::string_view attribute, bool absent = false) const;
  double number(std::string_view attribute, double absent) const;
  std::string_view text(std::string_view attribute, std::string_view absent) const;
  Integers integers(std::string_view attribute, const Integers& absent = {}) const;

 private:
  const NodeMessage& node_;
  int64_t opset_;
  const std::set<std::string_view>& used_;
};

// A node, and the values of its inputs.
class NodeImport : public NodeView {
 public:
  NodeImport(const NodeView& node, ImportBuilder& builder, Terms inputs)
      : NodeView(node), builder_(builder), inputs_(std::move(inputs)), read_(inputs_.size()) {}

  ImportBuilder& builder() const { return builder_; }
  Term input(size_t index) const;
  Term optional_input(size_t index) const { return has_input(index) ? input(index) : Term(); }
  Terms all_inputs() const;

  // An input that the rule never asked for is one that the op does not have.
  void require_all_read() const;

  // An input that is to be trained. If it is a constant, it becomes a parameter.
  Term weight(size_t index) const;

  // An input that the file must decide, since Headrace takes it as a setting. `what` names it.
  Term fixed_input(size_t index, std::string_view what) const;
  double fixed_number(size_t index, std::string_view what) const;

  // A list that older opsets have as an attribute, and newer ones as an input.
  std::optional<Integers> setting(std::string_view attribute, size_t input) const;

  // An input that is a size, as int64.
  Term shape_input(size_t index, std::string_view what) const;

  // The attribute "axis", as an index below `rank`.
  int axis(int64_t absent, int rank) const;

 private:
  ImportBuilder& builder_;
  Terms inputs_;
  mutable std::vector<bool> read_;
};

inline constexpr std::string_view kMicrosoftDomain = "com.microsoft";

// One of the node's inputs, or a value that takes its place.
struct Operand {
  size_t index;
  Term instead;
};

// An op whose rule another one builds on.
struct Target {
  Target(const char* op, int64_t opset = kNewestOpset, std::string_view domain = {})
      : op(op), opset(opset), domain(domain) {}

  std::string_view op;
  int64_t opset;
  std::string_view domain;
};

// The node as that op, which reads those that it knows of its attributes and `more`.
Terms as_standard(const NodeImport& node, const Target& target,
                  const std::vector<Operand>& operands,
                  const std::vector<AttributeMessage>& more = {});

// x plus the node's input `bias`, if it has that.
Term plus_bias(const NodeImport& node, Term x, size_t bias);

using Features = std::vector<std::string>;

struct Rule {
  std::string_view op;
  std::vector<std::string_view> attributes;  // Any other is unsupported.

  // An output that nothing reads may be absent.
  std::function<Terms(const NodeImport&)> convert;

  // Lists what is unsupported, as far as that shows without the inputs' types.
  std::function<void(const NodeView&, Features&)> check;

  std::string_view domain;  // Empty for the standard one.
};

using Rules = std::vector<Rule>;

void add_activation_rules(Rules& rules);
void add_arithmetic_rules(Rules& rules);
void add_attention_rules(Rules& rules);
void add_image_rules(Rules& rules);
void add_indexing_rules(Rules& rules);
void add_layer_rules(Rules& rules);
void add_microsoft_rules(Rules& rules);
void add_ml_rules(Rules& rules);
void add_noise_rules(Rules& rules);
void add_normalization_rules(Rules& rules);
void add_pool_rules(Rules& rules);
void add_quantized_rules(Rules& rules);
void add_recurrent_rules(Rules& rules);
void add_reduction_rules(Rules& rules);
void add_selection_rules(Rules& rules);
void add_shape_rules(Rules& rules);
void add_signal_rules(Rules& rules);

// Null if the op is unsupported.
const Rule* find_rule(const NodeMessage& node);

}  // namespace hr::onnx
