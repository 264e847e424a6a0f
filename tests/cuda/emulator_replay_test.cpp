// That a training step is the same launches with the same arguments each time, as a recording of it
// would need.
#include <string>
#include <vector>

#include "emulator_fixture.hpp"
#include "kernels/devices.hpp"
#include "runtime/executor/call.hpp"
#include "train/optimizer.hpp"

using namespace hr;
using namespace hr::test;

namespace {

// Each of its layers has kernels that take scratch memory.
Graph network() {
  Graph graph;
  ValueId x = graph.add_input("x", {DType::int64, {3, 8}});
  const auto then = [&](std::string_view op, const Attributes& attributes = {}) {
    x = graph.apply({.op = op, .inputs = {x}, .attributes = attributes}).front();
  };
  then("embedding", {{"num_embeddings", 5}, {"embedding_dim", 12}});
  then("conv1d", {{"out_channels", 4}, {"kernel_size", 3}, {"algorithm", "winograd"}});
  then("batch_norm");
  then("dropout");
  then("lstm", {{"hidden_size", 6}});
  then("sum");
  graph.add_output("loss", x);
  return graph;
}

// Of the work that is queued meanwhile.
std::vector<std::string> digests_of(FunctionRef<void()> queue) {
  hr_emulator_begin_timeline();
  queue();
  const std::string timeline = hr_emulator_end_timeline();
  std::vector<std::string> digests;
  const std::string key = R"("digest": )";
  for (size_t at = 0; (at = timeline.find(key, at)) != std::string::npos; at += key.size()) {
    digests.push_back(timeline.substr(at, timeline.find(',', at) - at));
  }
  return digests;
}

}  // namespace

TEST(steps_differ_only_in_the_words_that_hold_the_key_and_the_learning_rate) {
  const Emulated gpu;
  Model model(network(), gpu.device, 0);
  const NamedValues trained = model.graph().trainable_parameters();
  TensorMap parameters;
  ValueIds written;
  for (const auto& [name, id] : trained) {
    parameters.set(name, model.parameter(id));
    written.push_back(id);
  }
  Optimizer optimizer({.kind = OptimizerKind::adam, .clip_grad_norm = 1}, parameters, gpu.device);
  TensorMap batch;
  batch.set("x", Tensor::zeros(DType::int64, {3, 8}, gpu.device));
  Call call(model, model.executable({.training = true, .loss = "loss", .wrt = names_of(trained)}),
            batch);
  std::vector<Gradient> gradients(call.result_count());
  for (size_t index = 0; index < call.result_count(); ++index)
    gradients[index] = Gradient::of(call.result(index));

  std::vector<std::shared_ptr<Storage>>
      taken;  // So that the cache cannot hand out the same blocks.
  const auto step = [&](int number) {
    for (int64_t bytes = 256; bytes <= 1 << 16; bytes *= 2)
      taken.push_back(gpu.device.allocate(bytes));
    optimizer.set_lr(0.001 * number);
    return digests_of([&] {
      call.run(number);
      model.write_weights(written, [&] { optimizer.update(gradients, {}, call.fault()); });
    });
  };
  step(1);
  const std::vector<std::string> second = step(2);
  const std::vector<std::string> third = step(3);
  CHECK(second.size() > 30 && second.size() == third.size());
  int differences = 0;
  for (size_t index = 0; index < second.size(); ++index)
    differences += second[index] != third[index] ? 1 : 0;
  CHECK_EQUAL(differences, 2);
  call.wait();
}
