#include <algorithm>
#include <array>
#include <exception>
#include <utility>

#include "formats/onnx/import/control_flow.hpp"
#include "formats/onnx/refused_branch.hpp"

namespace hr::onnx {
namespace {

// Where both branches give one element, the one with fewer axes gets more.
bool match_ranks(Terms& yes, Terms& no) {
  const auto is_single = [](Term x) { return x.shape().known() && x.shape().count() == 1; };
  for (size_t index = 0; index < yes.size(); ++index) {
    Term& a = yes[index];
    Term& b = no[index];
    if (a.rank() != b.rank() && !(is_single(a) && is_single(b))) return false;
    while (a.rank() < b.rank()) a = unsqueeze(a, 0);
    while (b.rank() < a.rank()) b = unsqueeze(b, 0);
  }
  return true;
}

Terms branch_rule(const NodeImport& node, Subgraphs& subgraphs, RankGuesses& guesses) {
  const Term condition = one_element(node.input(0));
  const size_t count = node.message().outputs.size();
  const std::array graphs{&subgraph(node, "then_branch", count),
                          &subgraph(node, "else_branch", count)};
  node.builder().name_nodes(node.layer_name() + "/condition");
  if (const std::optional<int64_t> holds = known_element(condition)) {
    const Terms taken = subgraphs.import(*graphs[*holds != 0 ? 0 : 1], {});
    return all_present(taken) ? taken : Terms();
  }

  // A branch need not fit the shapes of the calls that take the other one.
  std::array<std::optional<Terms>, 2> sides;
  std::exception_ptr misfit;
  for (const int side : {0, 1}) {
    try {
      if (graphs[side]->name != kRefusedBranch) sides[side] = subgraphs.import(*graphs[side], {});
    } catch (const Error& error) {
      if (error.code() != Code::shape) throw;
      misfit = std::current_exception();
    }
  }
  auto& [yes, no] = sides;
  if (!yes && !no && misfit) std::rethrow_exception(misfit);
  if (!all_present(yes.value_or(Terms())) || !all_present(no.value_or(Terms()))) return {};
  for (const std::optional<Terms>& side : sides) require_tensors(subgraphs, side.value_or(Terms()));
  if (yes && no && !match_ranks(*yes, *no)) (guesses.keeps_then_branch() ? no : yes).reset();
  Terms results;
  for (size_t index = 0; index < count; ++index) {
    results.push_back(emit("cond",
                           {condition, yes ? (*yes)[index] : Term(), no ? (*no)[index] : Term()},
                           {{"shares_branches", index > 0}}));
  }
  return results;
}

}  // namespace

bool RankGuesses::keeps_then_branch() {
  if (next_ == choices_.size()) choices_.push_back(true);
  return choices_[next_++];
}

bool RankGuesses::try_others() {
  choices_.resize(std::exchange(next_, 0));
  while (!choices_.empty() && !choices_.back()) choices_.pop_back();
  if (choices_.empty() || ++attempts_ > kMostAttempts) return false;
  choices_.back() = false;
  return true;
}

Rule if_rule(Subgraphs& subgraphs, RankGuesses& guesses) {
  return {"If", {"then_branch", "else_branch"}, [&](const NodeImport& node) {
            return branch_rule(node, subgraphs, guesses);
          }};
}

}  // namespace hr::onnx
