#include <map>
#include <mutex>

#include "arguments.hpp"
#include "base/file.hpp"
#include "guard.hpp"
#include "handles.hpp"
#include "runtime/profiler/profiler.hpp"
#include "runtime/profiler/reports.hpp"
#include "runtime/profiler/summaries.hpp"
#include "runtime/profiler/tracer.hpp"

using namespace hr;
using namespace hr::c_api;

// A profile in the making, and then the owner of all that callers are given pointers to.
class hr::HeldProfile {
 public:
  explicit HeldProfile(std::unique_ptr<Profiler> profiler) : profiler_(std::move(profiler)) {}

  bool advance() {
    const std::lock_guard lock(mutex_);
    if (profile_) return true;
    profile_ = profiler_->advance();
    if (!profile_) return false;
    profiler_.reset();
    for (const LayerProfile& layer : profile_->layers) {
      std::vector<const char*>& names = fused_.emplace_back();
      for (const std::string& name : layer.fused) names.push_back(name.c_str());
    }
    return true;
  }

  const Profile& finished() {
    const std::lock_guard lock(mutex_);
    if (!profile_) fail(Code::state, "the profile has not finished");
    return *profile_;
  }

  const char* const* fused_names(int64_t layer) const { return fused_[layer].data(); }

  const std::string& rendering(std::string_view format) {
    const Profile& profile = finished();
    const std::lock_guard lock(mutex_);
    return renderings_.try_emplace(std::string(format), render(profile, format)).first->second;
  }

 private:
  std::mutex mutex_;
  std::unique_ptr<Profiler> profiler_;
  std::optional<Profile> profile_;
  std::vector<std::vector<const char*>> fused_;
  std::map<std::string, std::string> renderings_;
};

namespace {

std::shared_ptr<HeldProfile> begin_profile(const hr_model* model, const hr_tensor_map* inputs,
                                           const hr_profile_options* options) {
  const hr_profile_options given = read_options(options, {});
  const bool all = given.outputs == nullptr && given.output_count == 0;
  ProfileOptions read{.outputs = all ? names_of(unwrap(model)->graph().outputs())
                                     : read_names(given.outputs, given.output_count, "outputs"),
                      .backward = given.backward != 0,
                      .repeats = given.repeats,
                      .title = given.title != nullptr ? given.title : ""};
  if (given.of != nullptr) read.of = given.of;
  return std::make_shared<HeldProfile>(
      std::make_unique<Profiler>(unwrap(model), unwrap(inputs), std::move(read)));
}

template <class Struct>
Struct with_cost(Struct row, const Profile& profile, const Cost& cost) {
  row.forward_ms = 1000 * cost.forward_seconds;
  row.backward_ms = 1000 * cost.backward_seconds;
  row.share = profile.share(cost);
  row.gflops = cost.gflops();
  row.parameters = cost.parameters;
  return row;
}

}  // namespace

hr_status hr_model_summary(const hr_model* model, const char** out) {
  return guard([&] {
    const Model& self = *unwrap(model);
    std::call_once(model->summarized, [&] { model->summary = summary(self.graph(), "table"); });
    required(out, "out") = model->summary.c_str();
  });
}

hr_status hr_model_profile(const hr_model* model, const hr_tensor_map* inputs,
                           const hr_profile_options* options, hr_profile** out) {
  return guard([&] {
    create(out, [&] {
      auto profile = begin_profile(model, inputs, options);
      while (!profile->advance()) {
      }
      return profile;
    });
  });
}

hr_status hr_model_begin_profile(const hr_model* model, const hr_tensor_map* inputs,
                                 const hr_profile_options* options, hr_profile** out) {
  return guard([&] { create(out, [&] { return begin_profile(model, inputs, options); }); });
}

hr_status hr_profile_advance(hr_profile* profile, int32_t* finished) {
  return guard([&] {
    int32_t& answer = required(finished, "finished");
    answer = unwrap(profile)->advance() ? 1 : 0;
  });
}

void hr_profile_release(hr_profile* profile) { delete profile; }

hr_status hr_profile_get_info(const hr_profile* profile, hr_profile_info* out) {
  return guard([&] {
    const Profile& self = unwrap(profile)->finished();
    write_struct(out, {.total_ms = 1000 * self.total_seconds,
                       .forward_ms = 1000 * self.sum.forward_seconds,
                       .backward_ms = 1000 * self.sum.backward_seconds,
                       .parameters = self.sum.parameters,
                       .memory_bytes = self.memory_bytes,
                       .repeats = self.repeats,
                       .layer_count = std::ssize(self.layers),
                       .kind_count = std::ssize(self.kinds),
                       .block_count = std::ssize(self.blocks),
                       .launches = self.launches.c_str()});
  });
}

hr_status hr_profile_layer(const hr_profile* profile, int64_t index, hr_layer_profile* out) {
  return guard([&] {
    const Profile& self = unwrap(profile)->finished();
    const LayerProfile& layer = item_at(self.layers, index, "layer");
    const auto& [filters, input, product, output] = layer.phases;
    hr_layer_profile row{.name = layer.name.c_str(),
                         .op = layer.op.c_str(),
                         .kind = layer.kind.c_str(),
                         .algorithm = layer.algorithm.c_str(),
                         .backward_algorithm = layer.backward_algorithm.c_str(),
                         .fused = unwrap(profile)->fused_names(index),
                         .fused_count = std::ssize(layer.fused),
                         .memory_bytes = layer.memory_bytes,
                         .rank = layer.shape.rank(),
                         .phases = {1000 * filters, 1000 * input, 1000 * product, 1000 * output},
                         .block = layer.block.c_str(),
                         .kernel_rank = layer.kernel_size.rank(),
                         .groups = layer.groups,
                         .precision = layer.precision.c_str()};
    std::ranges::copy(layer.kernel_size, row.kernel_size);
    std::ranges::copy(layer.stride, row.stride);
    std::ranges::copy(layer.shape, row.shape);
    write_struct(out, with_cost(row, self, layer));
  });
}

hr_status hr_profile_kind(const hr_profile* profile, int64_t index, hr_kind_profile* out) {
  return guard([&] {
    const Profile& self = unwrap(profile)->finished();
    const Subtotal& kind = item_at(self.kinds, index, "kind");
    const hr_kind_profile row{.kind = kind.name.c_str(), .layer_count = kind.layer_count};
    write_struct(out, with_cost(row, self, kind));
  });
}

hr_status hr_profile_block(const hr_profile* profile, int64_t index, hr_block_profile* out) {
  return guard([&] {
    const Profile& self = unwrap(profile)->finished();
    const Subtotal& block = item_at(self.blocks, index, "block");
    const hr_block_profile row{.name = block.name.c_str(), .layer_count = block.layer_count};
    write_struct(out, with_cost(row, self, block));
  });
}

hr_status hr_profile_render(const hr_profile* profile, const char* format, const char** out) {
  return guard(
      [&] { required(out, "out") = unwrap(profile)->rendering(text(format, "format")).c_str(); });
}

hr_status hr_profile_save(const hr_profile* profile, const char* path, const char* format) {
  return guard([&] {
    const Profile& self = unwrap(profile)->finished();
    const std::string_view where = text(path, "path");
    const std::string report = render(self, format != nullptr ? format : format_of(where));
    os::AtomicFile file(where);
    file.write(report);
    file.commit();
  });
}

hr_status hr_tracer_create(const char* path, int64_t max_events, hr_tracer** out) {
  return guard([&] {
    create(out, [&] { return std::make_shared<Tracer>(text(path, "path"), max_events); });
  });
}

hr_status hr_tracer_close(hr_tracer* tracer) {
  return guard([&] { unwrap(tracer)->close(); });
}

void hr_tracer_release(hr_tracer* tracer) { delete tracer; }
