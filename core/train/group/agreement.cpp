#include "train/group/agreement.hpp"

#include <algorithm>
#include <bit>
#include <set>
#include <string_view>
#include <variant>

#include "base/error.hpp"
#include "base/random.hpp"
#include "graph/custom_op.hpp"

namespace hr {
namespace {

uint64_t mix(uint64_t hash, int64_t number) { return derive_key(hash, number); }
uint64_t mix(uint64_t hash, std::string_view text) { return derive_key(hash, text); }

// As the kernels see it, so that C#'s 0.1f is Python's 0.1.
uint64_t mix(uint64_t hash, double number) {
  return derive_key(hash, std::bit_cast<uint32_t>(static_cast<float>(number)));
}

// One number may stand for that of every axis, so a stride of (2, 2) is a stride of 2.
uint64_t mix(uint64_t hash, const Integers& numbers) {
  if (!numbers.empty() && std::ranges::count(numbers, numbers[0]) == std::ssize(numbers)) {
    return mix(hash, numbers[0]);
  }
  for (const int64_t number : numbers) hash = mix(hash, number);
  return hash;
}

uint64_t hash_of(const Node& node, const std::vector<uint64_t>& hashes) {
  uint64_t hash = mix(0, node.op->name);
  for (const auto& [name, value] : node.attributes.entries()) {
    hash += std::visit([key = mix(0, name)](const auto& held) { return mix(key, held); }, value);
  }
  // The number that stands for a custom op's function differs from rank to rank.
  for (const ValueId id : std::span(node.inputs).subspan(is_custom(*node.op) ? 1 : 0)) {
    hash = derive_key(hash, id != kNoValue ? hashes[id] : 0);
  }
  return hash;
}

// Of the ops, attributes and constants behind a value. The order in which a program added them
// does not count, and nor do its layers' names or its other outputs.
uint64_t hash_of(const Graph& graph, ValueId root) {
  std::vector<uint64_t> hashes(graph.value_count());
  for (ValueId id = 0; id < graph.value_count(); ++id) {
    const Value& value = graph.value(id);
    const bool constant = value.origin == Value::Origin::constant;
    hashes[id] = constant ? mix(0, std::string_view(value.data.data<char>(), value.data.bytes()))
                          : mix(0, value.name);
  }
  for (const Node& node : graph.nodes()) {
    uint64_t hash = hash_of(node, hashes);
    for (const ValueId id : node.outputs) hashes[id] = hash = derive_key(hash, 0);
  }
  return hashes[root];
}

}  // namespace

std::vector<std::string> describe_training(const Graph& graph, const std::string& loss,
                                           const Names& moved) {
  std::vector<std::string> phrases;
  const std::set<std::string_view> trained(moved.begin(), moved.end());
  for (const auto& [name, id] : graph.parameters()) {
    const bool frozen = !trained.contains(name);
    phrases.push_back(concat("the ", frozen ? "untrained " : "", "parameter ", quote(name),
                             " of shape ", graph.types()[id].shape));
  }
  phrases.emplace_back("no more parameters");
  const uint64_t hash = hash_of(graph, graph.outputs().find(loss));
  phrases.push_back(concat("a loss whose ops, attributes and constants hash to ", hash));
  return phrases;
}

uint64_t require_agreement(Group& group, const std::vector<std::string>& phrases) {
  std::string own;
  for (const std::string& phrase : phrases) own += phrase + '\n';
  group.rendezvous(CollectiveTag::create);
  const std::string first = group.share(own);
  group.attempt([&] {
    std::string_view rest = first;
    for (const std::string& phrase : phrases) {
      const std::string_view theirs = rest.substr(0, rest.find('\n'));
      if (theirs != phrase) {
        fail(Code::value, "all ranks must train the same model in the same way, but rank 0 has ",
             theirs, " where rank ", group.place().rank, " has ", phrase);
      }
      rest.remove_prefix(theirs.size() + 1);
    }
  });
  group.rendezvous(CollectiveTag::create);
  return mix(0, own);
}

}  // namespace hr
