#include "graph/networks.hpp"

#include "arguments.hpp"
#include "guard.hpp"
#include "values.hpp"

using namespace hr;
using namespace hr::c_api;

const char* hr_network_names(void) {
  static const std::string* const names = [] {
    auto* list = new std::string;
    for (const std::string_view name : network_names())
      *list += concat(list->empty() ? "" : " ", name);
    return list;
  }();
  return names->c_str();
}

hr_status hr_graph_network(hr_graph* graph, const hr_network_call* call,
                           const hr_tensor_map* weights, hr_value* out) {
  return guard([&] {
    Graph& self = *unwrap(graph);
    hr_value& value = required(out, "out");
    const hr_network_call given = read_struct(call, "call");
    NetworkCall read{.network = text(given.network, "network"),
                     .x = read_value(graph, given.x),
                     .num_classes = given.num_classes,
                     .weights = weights != nullptr ? &unwrap(weights) : nullptr,
                     .reuse = given.reuse != 0};
    if (given.name != nullptr) read.name = given.name;
    value = to_value(graph, add_network(self, read));
  });
}
