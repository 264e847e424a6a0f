#include "runtime/executor/call.hpp"

#include <algorithm>
#include <functional>
#include <thread>
#include <utility>

#include "base/cancellation.hpp"
#include "base/error.hpp"
#include "base/sizes.hpp"
#include "runtime/executor/gpu_run.hpp"
#include "tensor/converted.hpp"
#include "tensor/trace.hpp"
#include "tensor/upload.hpp"

namespace hr {
namespace {

bool overlap(const Tensor& a, const Tensor& b) {
  const auto first = [](const Tensor& tensor) {
    return reinterpret_cast<uintptr_t>(tensor.data());
  };
  return &a.device() == &b.device() &&
         std::max(first(a), first(b)) < std::min(first(a) + a.bytes(), first(b) + b.bytes());
}

void check_buffer_names(const TensorMap& into, const Names& outputs) {
  for (int64_t index = 0; index < into.size(); ++index) {
    const auto& [name, buffer] = into[index];
    if (std::ranges::find(outputs, name) == outputs.end()) {
      fail(Code::name, "there is a buffer for ", quote(name),
           ", but the outputs asked for are: ", join(outputs, quote));
    }
    for (int64_t earlier = 0; earlier < index; ++earlier) {
      if (overlap(buffer, into[earlier].tensor)) {
        fail(Code::value, "the buffers for ", quote(into[earlier].name), " and ", quote(name),
             " overlap");
      }
    }
  }
}

void check_buffer(const std::string& name, const Tensor& buffer, const ValueType& type) {
  const auto subject = [&] { return concat("the buffer for ", quote(name)); };
  if (buffer.storage()->traits().read_only) fail(Code::value, subject(), " is read-only");
  if (buffer.dtype() != type.dtype) {
    fail(Code::dtype, subject(), " is ", buffer.dtype(), ", but the output is ", type.dtype);
  }
  if (buffer.shape() != type.shape) {
    fail(Code::shape, subject(), " has shape ", buffer.shape(), ", but the output has shape ",
         type.shape);
  }
}

Tensor traced_copy(const Tensor& tensor, Device& device) {
  const Span span("copy", "copy input", &device);
  return tensor.to(device);
}

// Whether a host input is worth sending to a GPU piece by piece, as the first step asks for it.
bool goes_in_pieces(const Plan& plan, ValueId id, const Tensor& input) {
  constexpr int64_t kFewestBytes = int64_t{1} << 20;
  return id == plan.streamed_input && input.bytes() >= kFewestBytes && !Recording::active();
}

// What a GPU has queued runs to its end, but a cancelled call does not wait for that.
void wait_unless_cancelled(const Event& event) {
  for (; is_cancellable() && !event.done(); std::this_thread::yield()) check_cancelled();
  event.wait();
}

}  // namespace

Tensor make_usable(const Tensor& tensor, Device& device) {
  Tensor usable = &tensor.device() == &device ? tensor : traced_copy(tensor, device);
  if (device.is_host()) {
    usable.storage()->wait();
  } else if (&tensor.device() == &device) {
    device.order_after(Stream::compute, usable.storage()->pending().event);
  }
  return usable;
}

const Tensor& require_input(const TensorMap& inputs, std::string_view name) {
  if (const Tensor* input = inputs.find(name)) return *input;
  fail(Code::name, "the input ", quote(name), " is missing; got: ", list_names(inputs));
}

Tensor narrow_input(const Tensor& given, DType declared) {
  const bool narrows = given.dtype() == DType::float64 && declared == DType::float32;
  return narrows ? converted(given, declared) : given;
}

Call::Call(const Model& model, std::shared_ptr<const Executable> executable,
           const TensorMap& inputs, const TensorMap& into, const EarlierStages& options)
    : Call(model, last_stage(model, first_stage(model, std::move(executable), inputs), options),
           into) {}

Call::Call(const Model& model, Stage stage, const TensorMap& into)
    : model_(model),
      stage_(std::move(stage)),
      plan_(stage_.bound, &stage_.bound->plan),
      context_{KernelContext(model.backend(), &model.weight_cache())} {
  Device& device = model.device();
  const Program& program = *stage_.bound->linked->program;
  const NamedValues& needed = program.inputs;
  context_.addresses.resize(plan_->dtypes.size());
  std::ranges::copy(stage_.bound->linked->addresses, context_.addresses.begin());
  context_.dtypes = plan_->dtypes;

  check_buffer_names(into, stage_.executable->request().outputs);
  results_.resize(program.results.size());
  // A graph then has nothing to move out for them.
  const bool transient =
      stage_.executable->request().transient_results && !device.is_host() && !program.cut;
  first_transient_ = transient ? output_count() : results_.size();
  for (size_t index = 0; index < first_transient_; ++index) {
    if (program.results[index] == kNoValue) continue;
    const ValueType& type = plan_->results[index].type;
    Tensor& result = results_[index] = accept_buffer(index, into);
    if (!result.defined()) result = Tensor::empty(type.dtype, type.shape, device);
  }
  for (size_t index = 0; index < stage_.inputs.size(); ++index) {
    Tensor& input = stage_.inputs[index];
    if (!device.is_host() && input.device().is_host() &&
        goes_in_pieces(*plan_, needed[index].id, input)) {
      upload_ = std::make_unique<Upload>(input, device);
      context_.upload = upload_.get();
      input = upload_->destination();
    } else {
      input = make_usable(input, device);
    }
  }
  // These come last and are given up for a replay, so they are the ones to get a graph's blocks.
  arena_ = allocate_arena();
  context_.kernels.workspace().reserve(stage_.bound->scratch_bytes);
  place_values();
  if (!plan_->fault_sites.empty()) make_room_for_fault();
}

Call::~Call() {
  // After an error, kernels that were already queued may still write the report.
  if (report_) model_.device().release_after_queued_work(std::move(report_));
}

std::shared_ptr<Storage> Call::allocate_arena() const {
  int64_t bytes = plan_->arena_bytes;
  for (const Plan::Result& result : std::span(plan_->results).subspan(first_transient_)) {
    if (result.value == kNoValue) continue;
    bytes = checked_add(round_up(bytes, kBufferAlignment),
                        byte_size(result.type.dtype, result.type.shape));
  }
  return model_.device().allocate(bytes);
}

void Call::place_values() {
  std::vector<std::byte*>& addresses = context_.addresses;
  int64_t end = plan_->arena_bytes;
  for (size_t index = 0; index < results_.size(); ++index) {
    const auto& [type, value, written, last_writer] = plan_->results[index];
    if (index >= first_transient_ && value != kNoValue) {
      end = round_up(end, kBufferAlignment);
      results_[index] = {arena_, end, type.dtype, type.shape};
      end += results_[index].bytes();
    }
    if (written != kNoValue) addresses[written] = results_[index].data();
  }
  for (size_t index = 0; const NamedValue& input : program().inputs)
    addresses[input.id] = stage_.inputs[index++].data();
  for (const auto& [id, offset] : plan_->in_arena) addresses[id] = arena_->data() + offset;
  plan_->place_aliases(addresses);
  context_.random_key = static_cast<const uint64_t*>(key_word(0).address);
}

// Transient results still hold the arena.
void Call::give_up_memory() {
  arena_.reset();
  context_.kernels.workspace().exchange(nullptr);
}

void Call::make_room_for_fault() {
  if (!model_.device().is_host()) report_ = std::make_shared<FaultReport>(model_.device(), plan_);
  context_.fault = report_ ? report_->fault() : &host_fault_;
}

Fault* Call::fault_for_check(NonFiniteMessages messages) {
  if (context_.fault == nullptr) make_room_for_fault();
  if (report_) report_->set_messages(std::move(messages));
  return context_.fault;
}

Tensor Call::accept_buffer(size_t result, const TensorMap& into) {
  const Names& outputs = stage_.executable->request().outputs;
  const Tensor* buffer = result < outputs.size() ? into.find(outputs[result]) : nullptr;
  if (buffer == nullptr) return {};
  check_buffer(outputs[result], *buffer, plan_->results[result].type);
  // Steps write the buffer themselves only if that cannot spoil an input, or leave a refused call
  // half done.
  bool direct = &buffer->device() == &model_.device() && plan_->fault_sites.empty();
  for (size_t index = 0; index < stage_.inputs.size(); ++index) {
    const Tensor& input = stage_.inputs[index];
    if (!overlap(*buffer, input)) continue;
    if (buffer->data() != input.data() || buffer->bytes() != input.bytes()) {
      fail(Code::value, "the buffer for ", quote(outputs[result]), " overlaps the input ",
           quote(stage_.executable->inputs()[index].name), " in part");
    }
    direct = false;
  }
  if (direct) return make_usable(*buffer, model_.device());
  copied_buffers_.emplace_back(result, *buffer);
  return {};
}

void Call::run(uint64_t random_key, StepObserver* observer, const Sequel& sequel) {
  if (model_.device().is_host()) return launch_directly(random_key, observer, sequel, [] {});
  graph_obstacle_ = GpuRun(*this, random_key, observer, sequel).run();
  stage_.weights.reset();
}

Word Call::key_word(uint64_t random_key) const {
  return {plan_->random ? arena_->data() + plan_->random_key_offset : nullptr, random_key};
}

void Call::launch_directly(uint64_t random_key, StepObserver* observer, const Sequel& sequel,
                           FunctionRef<void()> after_steps) {
  for (const Word& word : {key_word(random_key), sequel.word}) {
    if (word.address != nullptr) kernel::store_word(context_.kernels, word.address, word.bits);
  }
  {
    const auto held = std::move(stage_.weights);
    std::optional<WeightLock::Reading> lock;
    if (!held) lock.emplace(model_.weight_lock(), plan_->work);
    launch_steps(observer);
    after_steps();
  }
  if (sequel.queue) (*sequel.queue)();
  stage_.bound->scratch_bytes = context_.kernels.workspace().needed();
}

void Call::launch_steps(StepObserver* observer) {
  const bool traced = Recording::active();
  if (observer != nullptr) {
    finish_upload();  // It is no part of a step's time.
    observer->start(stage_);
  }
  for (size_t index = 0; index < plan_->steps.size(); ++index) {
    const Plan::Step& step = plan_->steps[index];
    check_cancelled();
    if (observer != nullptr) observer->before(index, context_);
    traced ? launch_traced(step) : launch(step);
    if (observer != nullptr) observer->after(index);
  }
  for (size_t index = 0; index < results_.size(); ++index) {
    const Plan::Result& planned = plan_->results[index];
    if (planned.value == kNoValue || planned.written != kNoValue) continue;
    const Tensor& result = results_[index];
    model_.device().copy(result.data(), context_.addresses[planned.value], result.bytes(),
                         Stream::compute);
  }
}

void Call::launch(const Plan::Step& step) {
  step.run(context_);
  finish_upload();
  if (host_fault_.site != 0) plan_->raise(host_fault_);
}

void Call::finish_upload() {
  if (context_.upload != nullptr) std::exchange(context_.upload, nullptr)->finish();
}

void Call::launch_traced(const Plan::Step& step) {
  const Node& node = *step.node;
  std::string detail(node.op->name);
  if (!step.work.algorithm.empty()) detail += ", " + step.work.algorithm;
  if (!step.absorbed.empty()) detail += ", with " + join(step.absorbed, std::identity());
  const Span span(is_backward(program(), node) ? "backward" : "forward", node.name,
                  &model_.device(), Stream::compute, detail);
  launch(step);
}

void Call::wait() const {
  if (const EventPtr done = model_.device().record(Stream::compute)) wait_unless_cancelled(*done);
  if (report_) report_->raise_if_failed();
}

TensorMap Call::finish(const Names& names, bool raise_later) {
  if (Device& device = model_.device(); !device.is_host()) {
    const EventPtr done = device.record(Stream::compute);
    const std::shared_ptr<FaultReport> report = std::move(report_);
    if (report) report->written_until(done);
    const Pending pending{done, model_.queued_calls().deferred_error(report)};
    for (size_t index = 0; index < names.size(); ++index)
      results_[index].storage()->set_pending(pending);
    model_.queued_calls().add(done, raise_later ? report : nullptr);
    const auto to_host = [](const auto& copy) { return copy.second.device().is_host(); };
    if (std::ranges::any_of(copied_buffers_, to_host)) wait_unless_cancelled(*done);
  }
  for (const auto& [index, buffer] : copied_buffers_) {
    copy_elements(buffer, results_[index]);
    results_[index] = buffer;
  }
  TensorMap named;
  for (size_t index = 0; index < names.size(); ++index)
    named.set(names[index], std::move(results_[index]));
  return named;
}

}  // namespace hr
