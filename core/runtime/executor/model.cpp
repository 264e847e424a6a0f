#include "runtime/executor/model.hpp"

#include <set>

#include "base/cancellation.hpp"
#include "base/error.hpp"
#include "base/random.hpp"
#include "graph/quantization/quantize.hpp"
#include "kernels/devices.hpp"
#include "runtime/executor/call.hpp"

namespace hr {
namespace {

Tensor owned_on(Device& device, const Tensor& data) {
  const bool alone = data.storage().use_count() == 1 && !data.storage()->traits().read_only;
  return alone ? data.to(device) : data.copy_to(device);
}

// A parameter's first values depend on the seed and its name, not on what else the graph holds.
Tensor resident_tensor(Graph& graph, ValueId id, Device& device, uint64_t seed) {
  const Value& value = graph.value(id);
  if (value.origin == Value::Origin::constant) return value.data.to(device);
  if (value.origin != Value::Origin::parameter || value.quantized) return {};
  return with_context(
      [&] { return concat("the parameter ", quote(value.name)); },
      [&] {
        const Tensor data = graph.exchange_data(id, {});
        if (data.defined()) return owned_on(device, data);
        const Shape& shape = graph.types()[id].shape;
        return value.initializer.draw(shape, derive_key(seed, value.name)).to(device);
      });
}

}  // namespace

Names names_of(const NamedValues& values) {
  Names names;
  for (const NamedValue& value : values) names.push_back(value.name);
  return names;
}

void IncompatibleKeys::require_none() const {
  if (missing.empty() && unexpected.empty()) return;
  fail(Code::name, "the values do not match the model's parameters",
       missing.empty() ? "" : "; missing: ", join(missing, quote),
       unexpected.empty() ? "" : "; unexpected: ", join(unexpected, quote));
}

Model::Model(Graph graph, Device& device, uint64_t seed, uint64_t seeds_taken, Precision precision)
    : graph_(std::move(graph)),
      device_(device),
      backend_(backend_of(device, precision)),
      seed_(seed),
      seeds_taken_(seeds_taken) {
  if (graph_.outputs().empty()) fail(Code::value, "the graph has no outputs");
  std::map<ValueId, Tensor> floats = arrange_quantized(graph_, device);
  for (ValueId id = 0; id < graph_.value_count(); ++id) {
    check_cancelled();
    resident_.push_back(floats.contains(id) ? floats.at(id)
                                            : resident_tensor(graph_, id, device, seed));
    const Tensor& made = resident_.back();
    if (made.defined()) weight_cache_.add_resident(made.data(), made.bytes());
  }
}

TensorMap Model::run(const TensorMap& inputs, const Names& outputs, const TensorMap& into) const {
  const uint64_t key = next_run_key();
  Call call(*this, executable({.outputs = outputs}), inputs, into, {key});
  call.run(key);
  return call.finish(outputs);
}

TensorMap Model::gradients(const TensorMap& inputs, const std::string& of, const Names& wrt,
                           bool training) const {
  const auto compiled =
      executable({.training = training, .loss = of, .wrt = wrt, .zero_gradients = true});
  Stage first = first_stage(*this, compiled, inputs);
  const uint64_t key = training ? random_key(take_seed(), 0) : next_run_key();
  Call call(*this, last_stage(*this, std::move(first), {key}));
  call.run(key);
  return call.finish(wrt);
}

TensorMap Model::parameters() const {
  const TensorMap copies = copy_resident_parameters();
  TensorMap all;
  for (const auto& [name, id] : graph_.parameters()) {
    all.set(name, resident_[id].defined() ? copies.at(name) : float_values(graph_.value(id)));
  }
  return all;
}

TensorMap Model::copy_resident_parameters() const {
  TensorMap snapshot;
  int64_t bytes = 0;
  for (const auto& [name, id] : graph_.parameters()) {
    if (!resident_[id].defined()) continue;
    bytes += resident_[id].bytes();
    snapshot.set(name, Tensor::empty(DType::float32, resident_[id].shape(), device_));
  }
  {
    const WeightLock::Reading lock(weight_lock_, static_cast<double>(bytes));
    for (const auto& [name, id] : graph_.parameters()) {
      if (!resident_[id].defined()) continue;
      device_.copy(snapshot.at(name).data(), resident_[id].data(), resident_[id].bytes(),
                   Stream::compute);
    }
  }
  const Pending copied{device_.record(Stream::compute), queued_calls_->deferred_error(nullptr)};
  for (const auto& [name, tensor] : snapshot) tensor.storage()->set_pending(copied);
  return snapshot;
}

IncompatibleKeys Model::load_parameters(const TensorMap& values, bool strict) {
  Names names;
  for (const auto& [name, tensor] : values) names.push_back(name);
  IncompatibleKeys keys = compare_with_parameters(names);
  if (strict) keys.require_none();
  const auto turn = take_turn_to_change();
  overwrite_parameters(values);
  return keys;
}

void Model::overwrite_parameters(const TensorMap& values) {
  // All that can fail comes before the first write.
  ValueIds written;
  std::vector<Tensor> staged;
  for (const auto& [name, id] : graph_.parameters()) {
    const Tensor* value = values.find(name);
    if (value == nullptr) continue;
    if (graph_.value(id).quantized) {
      fail(Code::state, "the parameter ", quote(name),
           " is quantized, so it cannot be replaced; load the values into the float32 model, and "
           "quantize that");
    }
    if (value->shape() != resident_[id].shape()) {
      fail(Code::shape, "the parameter ", quote(name), " has shape ", resident_[id].shape(),
           ", but its new value has shape ", value->shape());
    }
    written.push_back(id);
    staged.push_back(make_usable(as_weights(name, *value), device_));
  }
  write_weights(written, [&] {
    for (size_t index = 0; const Tensor& value : staged) {
      device_.copy(resident_[written[index++]].data(), value.data(), value.bytes(),
                   Stream::compute);
    }
  });
}

IncompatibleKeys Model::compare_with_parameters(const Names& names) const {
  const std::set<std::string_view> given(names.begin(), names.end());
  IncompatibleKeys keys;
  for (const auto& [name, id] : graph_.parameters()) {
    if (!given.contains(name)) keys.missing.push_back(name);
  }
  for (const std::string& name : names) {
    // PyTorch's batch norm keeps this count, which only its `momentum=None` reads.
    if (name.ends_with(".num_batches_tracked")) continue;
    if (graph_.find_parameter(name) == kNoValue) keys.unexpected.push_back(name);
  }
  return keys;
}

Graph Model::snapshot() const {
  Graph graph = graph_;
  for (const auto& [name, tensor] : copy_resident_parameters()) {
    const ValueId id = graph.find_parameter(name);
    const Tensor values = tensor.to(host_device());
    if (const QuantizedTensor* const like = graph_.value(id).quantized.get()) {
      values.storage()->wait();
      graph.set_quantized(id, std::make_shared<QuantizedTensor>(encoded(*like, values)));
    } else {
      graph.exchange_data(id, values);
    }
  }
  return graph;
}

std::shared_ptr<const Executable> Model::executable(const Request& request) const {
  return executables_.get(
      request, [&] { return std::make_shared<Executable>(graph_, request, resident_, backend_); });
}

void Model::write_weights(std::span<const ValueId> written, FunctionRef<void()> write) {
  const WeightLock::Writing lock(weight_lock_);
  for (const ValueId id : written) weight_cache_.invalidate(resident_[id].data());
  write();
}

uint64_t Model::take_seed() const {
  const uint64_t taken = seeds_taken_++;
  return taken == 0 ? seed_ : derive_key(seed_, taken);
}

uint64_t Model::next_run_key() const { return random_key(derive_key(seed_, "run"), runs_++); }

uint64_t random_key(uint64_t seed, int64_t step) { return derive_key(~seed, step); }

}  // namespace hr
