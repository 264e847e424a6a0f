#include "runtime/executor/stages.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "base/error.hpp"
#include "base/interrupt.hpp"
#include "base/random.hpp"
#include "graph/symbols.hpp"
#include "runtime/executor/call.hpp"

namespace hr {
namespace {

constexpr int kMostStages = 1024;

// A value of the model's graph, on its device. Its type has symbols if its elements are known.
struct Held {
  Tensor tensor;
  ValueType type;

  Held() = default;
  explicit Held(const Tensor& value) : tensor(value), type{value.dtype(), value.shape()} {}
  Held(Tensor value, ValueType of) : tensor(std::move(value)), type(std::move(of)) {}
};

using Values = std::map<ValueId, Held>;

Tensor rows_of(const Tensor& tensor, int64_t first, int64_t count) {
  Shape shape = tensor.shape();
  shape[0] = 1;
  const int64_t offset = tensor.data() - tensor.storage()->data();
  const int64_t row_bytes = byte_size(tensor.dtype(), shape);
  shape[0] = count;
  return {tensor.storage(), offset + first * row_bytes, tensor.dtype(), shape};
}

// The values that one result of a loop's body has had so far.
class Stack {
 public:
  void push(const Tensor& row) {
    if (count_ == 0 || count_ == rows_.shape()[0]) {
      const Shape shape = Shape{std::max<int64_t>(2 * count_, 1)}.followed_by(row.shape());
      const Tensor larger = Tensor::empty(row.dtype(), shape, row.device());
      if (count_ > 0) copy_elements(rows_of(larger, 0, count_), rows_);
      rows_ = larger;
    }
    copy_elements(rows_of(rows_, count_++, 1), row);
  }

  bool empty() const { return count_ == 0; }
  Shape row_shape() const { return rows_.shape().axes(1, rows_.shape().rank()); }
  Tensor rows() const { return rows_of(rows_, 0, count_); }

 private:
  Tensor rows_;
  int64_t count_ = 0;
};

Stage bind_stage(std::shared_ptr<const Executable> executable, const Values& values) {
  Stage stage{std::move(executable)};
  for (const NamedValue& input : stage.executable->inputs()) {
    const Held& held = values.at(input.id);
    stage.inputs.push_back(held.tensor);
    ValueType& type = stage.types.emplace_back(held.type);
    if (!stage.executable->program().graph.types()[input.id].symbols) type.symbols.reset();
  }
  stage.bound = stage.executable->bind(stage.types);
  return stage;
}

// Also waits for the device, and raises a fault.
std::vector<Tensor> run_stage(const Model& model, Stage stage, const EarlierStages& options) {
  Call call(model, std::move(stage));
  if (options.cache != nullptr) call.use_cache(*options.cache);
  call.run(options.random_key, options.observer);
  call.wait();
  std::vector<Tensor> results(call.result_count());
  for (size_t index = 0; index < results.size(); ++index) results[index] = call.result(index);
  return results;
}

// Runs a loop step by step, with a plan for each set of shapes that its body meets.
class LoopRunner {
 public:
  LoopRunner(const Model& model, const Executable& outer, const Loop& loop, Values& values)
      : model_(model), outer_(outer), loop_(loop), values_(values) {}

  // Returns the number of steps, and leaves the results among the values.
  int64_t run(const Request& request, EarlierStages options) {
    const auto body = outer_.continuation(request);
    const ValueIds& first = loop_.begin->inputs;
    const int64_t count = read_integer(tensor(first[kLoopCount]));
    bool goes_on =
        first[kLoopCondition] == kNoValue || read_integer(tensor(first[kLoopCondition])) != 0;
    if (goes_on && !loop_.can_stop_early()) loop_.require_iterations(count);
    for (size_t index = 0; index < loop_.state_count(); ++index) {
      state(index) = Held(tensor(first[kFirstLoopValue + index]));
    }
    const uint64_t key = options.random_key;
    int64_t step = 0;
    for (; step < count && goes_on; ++step) {
      check_interrupt();
      loop_.require_iterations(step + 1);
      options.random_key = derive_key(key, step);
      goes_on = take_step(body, step, options);
    }
    for (size_t index = 0; index < stacks_.size(); ++index) {
      values_[loop_.end->outputs[index]] =
          index < loop_.state_count() ? state(index) : Held(stacked(index));
    }
    return step;
  }

 private:
  Held& state(size_t index) { return values_[loop_.begin->outputs[1 + index]]; }

  Tensor tensor(ValueId id) const {
    const auto found = values_.find(id);
    return found != values_.end() ? found->second.tensor : outer_.resident(id);
  }

  bool take_step(const std::shared_ptr<const Executable>& body, int64_t step,
                 const EarlierStages& options) {
    const Tensor number = Tensor::empty(DType::int64, {});
    *number.data<int64_t>() = step;
    values_[loop_.step()] = Held(number);
    const std::vector<Tensor> results =
        run_stage(model_, last_stage(model_, bind_stage(body, values_), options), options);
    for (size_t index = 0; index < stacks_.size(); ++index) {
      const Tensor& value = results[1 + index];
      if (index < loop_.state_count()) {
        loop_.require_same_state(index, state(index).type.shape, value.shape());
        state(index) = Held(value);
      } else {
        Stack& stack = stacks_[index];
        if (!stack.empty()) loop_.require_same_row(index, stack.row_shape(), value.shape());
        stack.push(value);
      }
    }
    return !loop_.can_stop_early() || read_integer(results[0]) != 0;
  }

  Tensor stacked(size_t index) const {
    if (!stacks_[index].empty()) return stacks_[index].rows();
    const ValueTypes& declared = outer_.graph().types();
    NamedExtents extents;
    for (const auto& [id, held] : values_) extents.learn(declared[id].shape, held.type.shape);
    const ValueType& row = declared[loop_.end->inputs[kFirstLoopValue + index]];
    return Tensor::empty(row.dtype, extents.empty_stack(row.shape), model_.device());
  }

  const Model& model_;
  const Executable& outer_;
  const Loop& loop_;
  Values& values_;
  std::vector<Stack> stacks_{loop_.end->outputs.size()};  // By result. The states' stay empty.
};

void hold_results(const Cut& cut, const Plan& plan, const std::vector<Tensor>& results,
                  Values& values) {
  size_t index = 0;
  for (const auto& [id, use] : cut.values) {
    const Tensor& result = results[index];
    if (use == Cut::Use::count_rows) {
      values[id] = Held(rows_of(result, 0, read_integer(results[++index])));
    } else {
      values[id] = {result, use == Cut::Use::read ? constant_type(result.to(host_device()))
                                                  : plan.results[index].type};
    }
    ++index;
  }
}

}  // namespace

Stage first_stage(const Model& model, std::shared_ptr<const Executable> executable,
                  const TensorMap& inputs) {
  for (const auto& [name, given] : inputs) model.graph().require_not_defaulted(name);
  Stage stage{std::move(executable)};
  const NamedValues& needed = stage.executable->inputs();
  stage.types.reserve(needed.size());
  stage.inputs.reserve(needed.size());
  for (const auto& [name, id] : needed) {
    const DType declared = stage.executable->graph().types()[id].dtype;
    const Tensor& input =
        stage.inputs.emplace_back(narrow_input(require_input(inputs, name), declared));
    stage.types.push_back({input.dtype(), input.shape()});
  }
  stage.bound = stage.executable->bind(stage.types);
  return stage;
}

Stage last_stage(const Model& model, Stage stage, const EarlierStages& options) {
  for (int count = 1;; ++count) {
    const std::optional<Cut>& ending = stage.bound->linked->program->cut;
    if (!ending) return stage;
    if (count == kMostStages) {
      fail(Code::value, "the data decides a size or a branch more than ", kMostStages,
           " times in a row, which is the limit");
    }
    const std::shared_ptr<const Executable> executable = stage.executable;
    const std::shared_ptr<const Executable::Bound> bound = stage.bound;
    const Cut& cut = *ending;
    // A training step, which alone asks for statistics, must not hold the weights while it waits
    // for its turn to change them, nor a loop that may never end.
    if (!stage.weights && !executable->request().statistics) {
      stage.weights = std::make_shared<WeightLock::Reading>(model.weight_lock(), bound->plan.work);
    }
    auto weights = cut.loops.empty() ? stage.weights : nullptr;
    Values values;
    for (size_t index = 0; index < stage.inputs.size(); ++index) {
      stage.inputs[index] = make_usable(stage.inputs[index], model.device());
      values[executable->inputs()[index].id] = {stage.inputs[index], stage.types[index]};
    }
    hold_results(cut, bound->plan, run_stage(model, std::move(stage), options), values);

    Request rest = cut.rest;
    for (const Cut::Run& run : cut.loops) {
      const int64_t steps = LoopRunner(model, *executable, run.loop, values).run(run.body, options);
      if (run.only_counts) rest.trip_counts[run.loop.step()] = steps;
    }
    stage = bind_stage(executable->continuation(rest), values);
    if (weights) weights->add_work(stage.bound->plan.work);
    stage.weights = std::move(weights);
  }
}

}  // namespace hr
