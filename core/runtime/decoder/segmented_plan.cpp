#include "runtime/decoder/segmented_plan.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "runtime/executor/call.hpp"
#include "tensor/trace.hpp"

namespace hr {
namespace {

// Enough that a few prompts do not push out the plan for one token.
constexpr size_t kMostSegmentPlans = 4;

}  // namespace

SegmentedPlan::SegmentedPlan(const Model& model, std::shared_ptr<const Executable> executable,
                             Program program, const ValueIds& varying)
    : model_(model),
      executable_(std::move(executable)),
      program_(std::move(program)),
      varying_(program_.graph.value_count()) {
  for (const ValueId id : varying) varying_[id] = true;
}

const ValueTypes& SegmentedPlan::prepare(const ValueTypes& inputs, bool repeats) {
  if (types_.empty()) {
    for (Part& part : parts_) part.bound.reset();
    return types_ = infer_types(program_, inputs);
  }
  ValueTypes types = std::exchange(types_, {});
  const std::vector<bool> changed = update_types(program_, inputs, types);
  for (size_t id = 0; repeats && id < changed.size(); ++id) {
    if (!changed[id] || varying_[id]) continue;
    varying_[id] = true;
    steps_ = nullptr;
  }
  for (Part& part : parts_) {
    if (std::ranges::any_of(part.ids, [&](ValueId id) { return changed[id]; })) part.bound.reset();
  }
  return types_ = std::move(types);
}

void SegmentedPlan::cut(const std::vector<Node>& steps) {
  const std::vector<std::byte*>& resident = executable_->linked().addresses;
  std::vector<Part> parts;
  for (auto& [program, ids, last_reads] : cut_into_segments(program_, steps, varying_)) {
    auto linked = std::make_shared<Executable::Linked>(std::move(program));
    for (const ValueId id : ids) {
      linked->addresses.push_back(id < std::ssize(resident) ? resident[id] : nullptr);
    }
    parts.push_back(
        {.linked = std::move(linked),
         .ids = std::move(ids),
         .last_reads = std::move(last_reads),
         .plans = std::make_unique<RecentCache<ValueTypes, Executable::Bound>>(kMostSegmentPlans)});
  }
  parts_ = std::move(parts);
  steps_ = &steps;
}

void SegmentedPlan::bind(Part& part) const {
  ValueTypes types;
  types.reserve(part.ids.size());
  for (const ValueId id : part.ids) types.push_back(types_[id]);
  part.bound = part.plans->get(types, [&] {
    const Program& program = *part.linked->program;
    const Span span("plan", "bind", nullptr, Stream::compute,
                    Recording::active() ? concat(program.steps.size(), " primitives") : "");
    return std::make_shared<Executable::Bound>(part.linked, plan_for_types(program, types));
  });
}

std::vector<Tensor> SegmentedPlan::run(const std::vector<Tensor>& inputs, uint64_t random_key) {
  if (const std::vector<Node>& steps = program_.steps_for(types_); &steps != steps_) cut(steps);
  std::vector<Tensor> values(types_.size());  // Those that pass between segments.
  for (size_t index = 0; const Tensor& input : inputs) {
    const ValueId id = program_.inputs[index++].id;
    if (input.defined()) values[id] = make_usable(input, model_.device());
  }
  double work = 0;
  for (Part& part : parts_) {
    if (!part.bound) bind(part);
    work += part.bound->plan.work;
  }
  const auto weights = std::make_shared<WeightLock::Reading>(model_.weight_lock(), work);
  for (const Part& part : parts_) {
    const Program& program = *part.linked->program;
    Stage stage{.executable = executable_, .bound = part.bound, .weights = weights};
    for (const NamedValue& input : program.inputs) {
      stage.inputs.push_back(values[part.ids[input.id]]);
    }
    for (size_t index = 0; Tensor& result : run_checked(model_, std::move(stage), random_key)) {
      values[part.ids[program.results[index++]]] = std::move(result);
    }
    for (const ValueId id : part.last_reads) values[id] = {};
  }
  std::vector<Tensor> results;
  std::vector<bool> handed(values.size());  // No two results share memory.
  for (const ValueId id : program_.results) {
    Tensor& result = results.emplace_back();
    if (id == kNoValue) continue;
    result = handed[id] ? values[id].copy_to(model_.device()) : values[id];
    handed[id] = true;
  }
  return results;
}

std::vector<Tensor> run_checked(const Model& model, Stage stage, uint64_t random_key) {
  Call call(model, std::move(stage));
  call.run(random_key);
  if (call.fault() != nullptr) call.wait();
  std::vector<Tensor> results(call.result_count());
  for (size_t index = 0; index < results.size(); ++index) results[index] = call.result(index);
  return results;
}

}  // namespace hr
