#include "runtime/profiler/block_names.hpp"

#include <algorithm>
#include <optional>
#include <string_view>

namespace hr {
namespace {

constexpr std::string_view kSeparators = "./";

// They are views of one name.
using PathParts = std::vector<std::string_view>;

// The path that leads to a layer, without the layer's own part.
std::string_view path_to(const Graph& graph, const Node& layer) {
  if (!layer.scope.empty()) return layer.scope;
  std::string_view name = layer.name;
  // The importer calls the further ops of one ONNX node "<name>/<op>".
  const size_t slash = name.rfind('/');
  if (slash != std::string_view::npos && graph.has_layer(name.substr(0, slash))) {
    name = name.substr(0, slash);
  }
  const size_t end = name.find_last_of(kSeparators);
  return name.substr(0, end != std::string_view::npos ? end : 0);
}

PathParts parts_of(std::string_view path) {
  PathParts parts;
  for (size_t begin = 0; begin < path.size();) {
    const size_t end = std::min(path.find_first_of(kSeparators, begin), path.size());
    if (end > begin) parts.push_back(path.substr(begin, end - begin));
    begin = end + 1;
  }
  return parts;
}

bool is_number(std::string_view part) {
  return part.find_first_not_of("0123456789") == std::string_view::npos;
}

}  // namespace

std::vector<std::string> block_names(const Graph& graph, std::span<const Node* const> layers) {
  std::optional<PathParts> shared;
  for (const Node* layer : layers) {
    const PathParts parts = parts_of(path_to(graph, *layer));
    if (parts.empty()) continue;
    if (!shared) shared = parts;
    shared->erase(std::ranges::mismatch(*shared, parts).in1, shared->end());
  }
  std::vector<std::string> names;
  for (const Node* layer : layers) {
    const std::string_view path = path_to(graph, *layer);
    const PathParts parts = parts_of(path);
    std::string& name = names.emplace_back();
    if (parts.empty() || !shared) continue;
    const auto own = parts.begin() + std::min(std::ssize(*shared), std::ssize(parts) - 1);
    const auto number = std::find_if(own, parts.end(), is_number);
    const std::string_view last = number != parts.end() ? *number : *own;
    name = path.substr(0, last.data() + last.size() - path.data());
  }
  return names;
}

}  // namespace hr
