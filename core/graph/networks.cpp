#include "graph/networks.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>
#include <utility>

#include "base/error.hpp"

namespace hr {
namespace {

struct Filters {
  int64_t count;
  int64_t side;
  int64_t stride = 1;
  int64_t padding = side / 2;
};

// Appends layers under one prefix.
class Layers {
 public:
  Layers(Graph& graph, std::string prefix, bool reuse)
      : graph_(graph), prefix_(std::move(prefix)), reuse_(reuse) {}

  Layers within(const std::string& scope) const { return {graph_, prefix_ + scope + ".", reuse_}; }
  Shape shape(ValueId x) const { return graph_.types()[x].shape; }

  ValueId add(std::string_view op, const std::string& name, ValueIds inputs,
              Attributes attributes = {}) const {
    return graph_.apply({op, prefix_ + name, std::move(inputs), std::move(attributes), reuse_})[0];
  }

  ValueId conv(const std::string& name, ValueId x, const Filters& filters, Attributes more) const {
    more.set("out_channels", filters.count);
    more.set("kernel_size", Integers{filters.side});
    more.set("stride", Integers{filters.stride});
    more.set("padding", Integers{filters.padding});
    return add("conv2d", name, {x}, std::move(more));
  }

  ValueId conv_relu(const std::string& name, ValueId x, const Filters& filters) const {
    return conv(name, x, filters, {{"activation", "relu"}});
  }

  ValueId conv_norm(const std::string& name, const std::string& norm, ValueId x,
                    const Filters& filters) const {
    return add("batch_norm", norm, {conv(name, x, filters, {{"bias", 0}})});
  }

  ValueId halve(const std::string& name, ValueId x, int64_t side, int64_t padding = 0) const {
    return add(
        "max_pool2d", name, {x},
        {{"kernel_size", Integers{side}}, {"stride", Integers{2}}, {"padding", Integers{padding}}});
  }

  // Averages images down, or spreads them out, to `side` by `side`, and flattens them.
  ValueId flatten_to(ValueId x, int64_t side) const {
    if (shape(x).axes(2, 4) != Shape{side, side}) {
      x = add("adaptive_avg_pool2d", "avgpool", {x}, {{"output_size", Integers{side}}});
    }
    return add("flatten", "flatten", {x});
  }

  ValueId hidden(const std::string& name, ValueId x) const {
    return add("dense", name, {x}, {{"units", 4096}, {"activation", "relu"}});
  }

 private:
  Graph& graph_;
  std::string prefix_;
  bool reuse_;
};

// The numbers in AlexNet's and VGG's names count torchvision's modules, of which a ReLU is one.

ValueId alexnet(const Layers& net, ValueId x) {
  x = net.conv_relu("features.0", x, {.count = 64, .side = 11, .stride = 4, .padding = 2});
  x = net.conv_relu("features.3", net.halve("features.2", x, 3), {192, 5});
  x = net.conv_relu("features.6", net.halve("features.5", x, 3), {384, 3});
  x = net.conv_relu("features.8", x, {256, 3});
  x = net.conv_relu("features.10", x, {256, 3});
  x = net.flatten_to(net.halve("features.12", x, 3), 6);
  x = net.hidden("classifier.1", net.add("dropout", "classifier.0", {x}));
  return net.hidden("classifier.4", net.add("dropout", "classifier.3", {x}));
}

ValueId vgg16(const Layers& net, ValueId x) {
  int module = 0;
  for (const auto& [channels, depth] : {std::pair{64, 2}, {128, 2}, {256, 3}, {512, 3}, {512, 3}}) {
    for (int layer = 0; layer < depth; ++layer, module += 2) {
      x = net.conv_relu(concat("features.", module), x, {channels, 3});
    }
    x = net.halve(concat("features.", module++), x, 2);
  }
  x = net.add("dropout", "classifier.2", {net.hidden("classifier.0", net.flatten_to(x, 7))});
  return net.add("dropout", "classifier.5", {net.hidden("classifier.3", x)});
}

// The convolutions of a residual block.
using Block = std::vector<Filters>;

ValueId residual_block(const Layers& net, ValueId x, const Block& block, int64_t stride) {
  ValueId y = x;
  int number = 0;
  for (const Filters& filters : block) {
    if (number > 0) y = net.add("relu", concat("act", number), {y});
    ++number;
    y = net.conv_norm(concat("conv", number), concat("bn", number), y, filters);
  }
  if (const int64_t channels = block.back().count; stride != 1 || net.shape(x)[1] != channels) {
    x = net.conv_norm("downsample.0", "downsample.1", x, {channels, 1, stride});
  }
  return net.add("relu", concat("act", number), {net.add("add", "add", {y, x})});
}

ValueId resnet(const Layers& net, ValueId x, std::array<int, 4> depths,
               Block (*block)(int64_t width, int64_t stride)) {
  x = net.add("relu", "act1", {net.conv_norm("conv1", "bn1", x, {64, 7, 2})});
  x = net.halve("maxpool", x, 3, 1);
  for (int stage = 0; stage < 4; ++stage) {
    for (int index = 0; index < depths[stage]; ++index) {
      const int64_t stride = stage > 0 && index == 0 ? 2 : 1;
      x = residual_block(net.within(concat("layer", stage + 1, ".", index)), x,
                         block(64 << stage, stride), stride);
    }
  }
  return net.add("global_avg_pool", "avgpool", {x});
}

ValueId resnet18(const Layers& net, ValueId x) {
  return resnet(net, x, {2, 2, 2, 2}, [](int64_t width, int64_t stride) {
    return Block{{width, 3, stride}, {width, 3}};
  });
}

ValueId resnet50(const Layers& net, ValueId x) {
  return resnet(net, x, {3, 4, 6, 3}, [](int64_t width, int64_t stride) {
    return Block{{width, 1}, {width, 3, stride}, {4 * width, 1}};
  });
}

struct Network {
  std::string_view name;
  ValueId (*features)(const Layers&, ValueId);
  const char* body;  // How the names in its run of layers start, with '#' for any number.
  const char* head;
  bool he_filters;  // The deep ones learn nothing from the default's smaller first filters.
};

constexpr std::array kNetworks = {Network{"alexnet", alexnet, "features.#.", "classifier.6", false},
                                  Network{"vgg16", vgg16, "features.#.", "classifier.6", true},
                                  Network{"resnet18", resnet18, "layer#.#.", "fc", true},
                                  Network{"resnet50", resnet50, "layer#.#.", "fc", true}};

const Network& find_network(std::string_view name) {
  const auto* found = std::ranges::find(kNetworks, name, &Network::name);
  if (found == kNetworks.end()) {
    fail(Code::name, "there is no network ", quote(name), "; there are: ", list_names(kNetworks));
  }
  return *found;
}

ValueId add_layers(const Layers& net, const Network& network, const NetworkCall& call) {
  const ValueId features = network.features(net, call.x);
  if (call.num_classes == 0) return features;
  return net.add("dense", network.head, {features}, {{"units", call.num_classes}});
}

Initializer he_normal(const Shape& filters) {
  const auto fan_out = static_cast<double>(filters[0] * filters[2] * filters[3]);
  return {Initializer::Kind::normal, std::sqrt(2 / fan_out)};
}

Tensor given_value(const TensorMap& weights, const std::string& name, const Shape& shape,
                   const Network& network) {
  const Tensor* value = weights.find(name);
  if (value == nullptr) fail(Code::name, "the weights have no ", quote(name));
  if (value->shape() != shape) {
    fail(Code::shape, "the weights' ", quote(name), " has shape ", value->shape(), ", not ", shape,
         name.starts_with(network.head) ? "; for a new head, give a num_classes of 0, and add one"
                                        : "");
  }
  return as_weights(name, *value);
}

// "layer#.#.conv#.weight" for "layer3.10.conv1.weight".
std::string without_numbers(std::string_view name) {
  std::string pattern;
  for (const char letter : name) {
    const bool digit = letter >= '0' && letter <= '9';
    if (!digit || !pattern.ends_with('#')) pattern += digit ? '#' : letter;
  }
  return pattern;
}

// A deeper network has every parameter of a shallower one, so only its further layers give it away.
// Whatever else `weights` holds is harmless: another head or network, counters, optimizer state.
void refuse_further_layers(const Network& network, const NetworkCall& call,
                           const std::string& prefix, const TensorMap& taken) {
  const std::string head = without_numbers(network.head) + ".";
  std::vector<std::string_view> further;
  for (const auto& [name, value] : *call.weights) {
    const std::string pattern = without_numbers(name);
    const bool within =
        pattern.starts_with(network.body) || (call.num_classes > 0 && pattern.starts_with(head));
    const bool learned = name.ends_with(".weight") || name.ends_with(".bias");
    if (within && learned && taken.find(prefix + name) == nullptr) further.push_back(name);
  }
  if (further.empty()) return;
  fail(Code::name, "the weights are of a deeper or different network: this one has no ",
       quote(further[0]),
       further.size() > 1 ? concat(", nor ", further.size() - 1, " more of them") : "");
}

ValueId add_checked(Graph& graph, const Network& network, const NetworkCall& call) {
  if (call.num_classes < 0) {
    fail(Code::value, "num_classes must not be negative, but is ", call.num_classes);
  }
  if (call.name && call.name->empty()) fail(Code::value, "the name is empty");
  if (call.reuse && call.weights != nullptr) {
    fail(Code::value, "reuse shares the earlier network's parameters, so it takes no weights");
  }
  const std::string prefix = call.name ? *call.name + "." : "";

  // A trial on a copy meets every refusal, and tells which parameters there will be.
  Graph trial = graph;
  add_layers({trial, prefix, call.reuse}, network, call);
  const auto added = trial.parameters() | std::views::drop(graph.parameters().size());
  const std::string full_prefix = graph.scoped(prefix);
  TensorMap values;
  for (const auto& [name, id] : added) {
    if (call.weights == nullptr) break;
    values.set(name, given_value(*call.weights, name.substr(full_prefix.size()),
                                 trial.types()[id].shape, network));
  }
  if (call.weights != nullptr) refuse_further_layers(network, call, full_prefix, values);

  // The layers then adopt parameters that have been given their first values.
  for (const auto& [name, id] : added) {
    const Shape& shape = trial.types()[id].shape;
    if (const Tensor* value = values.find(name)) {
      graph.add_parameter(name, *value);
    } else {
      const bool he = network.he_filters && shape.rank() == 4;
      graph.add_parameter(name, shape, he ? he_normal(shape) : trial.value(id).initializer);
    }
  }
  return add_layers({graph, prefix, true}, network, call);
}

}  // namespace

std::vector<std::string_view> network_names() {
  const auto names = kNetworks | std::views::transform(&Network::name);
  return {names.begin(), names.end()};
}

ValueId add_network(Graph& graph, const NetworkCall& call) {
  const Network& network = find_network(call.network);
  return with_context([&] { return network.name; },
                      [&] { return add_checked(graph, network, call); });
}

}  // namespace hr
