// Who waits for whom. A thread that is wrongly held back shows in the lock's count of waiters, so
// nothing here depends on how long anything takes.
#include "runtime/executor/weight_lock.hpp"

#include <atomic>
#include <functional>
#include <optional>
#include <thread>

#include "check.hpp"
#include "runtime/executor/call.hpp"
#include "train/trainer.hpp"

namespace hr {
namespace {

// Runs some work on a thread of its own, until that ends or waits for the lock.
class Visitor {
 public:
  Visitor(const WeightLock& lock, const std::function<void()>& work) {
    const int waiting = lock.waiting();
    thread_ = std::jthread([this, work] {
      work();
      done_ = true;
    });
    while (!done_ && lock.waiting() == waiting) std::this_thread::yield();
  }

  bool done() const { return done_; }

 private:
  std::atomic<bool> done_ = false;
  std::jthread thread_;
};

// A reader on a thread of its own, which stays inside until it is told to leave.
class Occupant {
 public:
  Occupant(WeightLock& lock, double work, double more_work = 0)
      : thread_([this, &lock, work, more_work] {
          WeightLock::Reading reading(lock, work);
          reading.add_work(more_work);
          inside_ = true;
          inside_.notify_one();
          leaving_.wait(false);
        }) {
    inside_.wait(false);
  }

  void leave() {
    leaving_ = true;
    leaving_.notify_one();
    thread_.join();
  }

 private:
  std::atomic<bool> inside_ = false;
  std::atomic<bool> leaving_ = false;
  std::jthread thread_;
};

TEST(weight_lock_lets_only_much_shorter_readers_pass_a_waiting_writer) {
  WeightLock lock;
  int version = 0;
  int seen_by_short = -1;
  int seen_by_long = -1;
  const auto reader = [&](double work, int& seen) {
    return [&, work] {
      const WeightLock::Reading reading(lock, work);
      seen = version;
    };
  };
  {
    Occupant first(lock, 1000);
    const Visitor writer(lock, [&] {
      const WeightLock::Writing writing(lock);
      ++version;
    });
    const Visitor another_long(lock, reader(501, seen_by_long));
    const Visitor short_one(lock, reader(500, seen_by_short));
    first.leave();
  }
  CHECK_EQUAL(seen_by_short, 0);
  CHECK_EQUAL(seen_by_long, 1);
}

// Otherwise two such readers could let each other in for ever.
TEST(weight_lock_bounds_the_work_of_a_reader_that_grows_after_it_has_passed) {
  WeightLock lock;
  bool passed_equal = false;
  bool passed_shorter = false;
  {
    Occupant first(lock, 1000);
    const Visitor writer(lock, [&] { const WeightLock::Writing writing(lock); });
    Occupant growing(lock, 1, 1e9);
    first.leave();
    const Visitor equal(lock, [&] { const WeightLock::Reading reading(lock, 500); });
    const Visitor shorter(lock, [&] { const WeightLock::Reading reading(lock, 250); });
    passed_equal = equal.done();
    passed_shorter = shorter.done();
    growing.leave();
  }
  CHECK(!passed_equal);
  CHECK(passed_shorter);
}

Graph dense_network() {
  Graph graph;
  const ValueId x = graph.add_input("x", {DType::float32, {named_extent("batch"), 8}});
  const ValueIds y = graph.apply({.op = "dense", .inputs = {x}, .attributes = {{"units", 8}}});
  graph.add_output("loss", graph.apply({.op = "mean", .inputs = y}).front());
  return graph;
}

TensorMap batch_of(int64_t rows) {
  TensorMap batch;
  batch.set("x", Tensor::zeros(DType::float32, {rows, 8}));
  return batch;
}

TEST(a_small_run_does_not_wait_for_a_long_one_that_a_trainer_waits_for) {
  const auto model = std::make_shared<Model>(dense_network(), host_device(), 0);
  Trainer trainer(model, {.kind = OptimizerKind::adam}, {});

  // All this happens amid the long run.
  struct Others : StepObserver {
    Others(Model& model, Trainer& trainer) : model(model), trainer(trainer) {}

    void after(size_t index) override {
      if (index > 0) return;
      const WeightLock& lock = model.weight_lock();
      step.emplace(lock, [&] { trainer.step(batch_of(4), {}); });
      small.emplace(lock, [&] { model.run(batch_of(1), {"loss"}, {}); });
      large.emplace(lock, [&] { model.run(batch_of(1000), {"loss"}, {}); });
      finished = concat(step->done() ? "step " : "", small->done() ? "small" : "",
                        large->done() ? " large" : "");
    }

    Model& model;
    Trainer& trainer;
    std::string finished;
    std::optional<Visitor> step;
    std::optional<Visitor> small;
    std::optional<Visitor> large;
  };
  {
    Others others(*model, trainer);
    Call(*model, model->executable({.outputs = {"loss"}}), batch_of(1000)).run(0, &others);
    CHECK_EQUAL(others.finished, "small");
  }
  CHECK_EQUAL(trainer.steps(), 1);
}

// A form of a parameter is packed again only if the parameter has been written.
TEST(a_step_or_a_load_keeps_the_packed_forms_of_the_parameters_that_it_leaves_alone) {
  const auto model = std::make_shared<Model>(dense_network(), host_device(), 0);
  const NamedValues& parameters = model->graph().parameters();
  const auto repacked = [&] {
    std::string names;
    for (const NamedValue& parameter : parameters) {
      model->weight_cache().get(model->parameter(parameter.id).data(), {-1}, 4,
                                [&](void* /*form*/) { names += parameter.name; });
    }
    return names;
  };
  repacked();
  const Names trained{parameters[1].name};
  Trainer(model, {}, {.parameters = trained}).step(batch_of(4), {});
  CHECK_EQUAL(repacked(), parameters[1].name);

  TensorMap values;
  values.set(parameters[0].name, Tensor::zeros(DType::float32, {8, 8}));
  model->load_parameters(values, false);
  CHECK_EQUAL(repacked(), parameters[0].name);
}

}  // namespace
}  // namespace hr
