#include "kernels/cuda/recurrent/plan.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/os.hpp"
#include "base/sizes.hpp"
#include "kernels/cuda/device/context.hpp"

namespace hr::cuda {
namespace {

constexpr const char* kVariable = "HEADRACE_CUDA_RECURRENCE";

// The kernel counts sequences and tiles in 32 bits.
constexpr int64_t kMostSequences = int64_t{1} << 20;

// Multiply-adds in a step, for each multiprocessor. Past this a step is long enough for launches
// not to matter, and cuBLAS's square tiles read less from the L2 cache than a block's thin slice.
constexpr int64_t kMostWork = int64_t{1} << 21;

// The same where cuBLAS has the tensor cores, and the persistent kernel does not.
constexpr int64_t kMostWorkBesideTensorCores = kMostWork / 8;

int tile_for(const Recurrence& layer, const Chip& chip) {
  const int64_t wide_tiles =
      divide_up(layer.batch, kWideTile) * divide_up(layer.hidden, kUnitGranule);
  return layer.batch > kWideTile / 2 && wide_tiles > chip.multiprocessors ? kWideTile : kNarrowTile;
}

// The grid whose blocks have the least to do. Among equals it is the one with the most units in a
// block, since a block reads the whole state of each of its sequences at every step.
std::optional<PersistentPlan> best_fit(const Recurrence& layer, const Chip& chip) {
  if (!chip.cooperative || layer.batch > kMostSequences) return {};
  const int tile = tile_for(layer, chip);
  const int64_t tiles = divide_up(layer.batch, tile);
  const int64_t unit_bytes =
      gate_count(layer.cell) * round_up(layer.hidden, kDepthGranule) * int64_t{sizeof(float)};
  const int64_t most_units =
      std::min(chip.shared_bytes / unit_bytes, round_up(layer.hidden, kUnitGranule));
  std::optional<PersistentPlan> best;
  for (int units = kUnitGranule; units <= most_units; units += kUnitGranule) {
    const int64_t unit_blocks = divide_up(layer.hidden, units);
    if (unit_blocks > chip.multiprocessors) continue;
    const int64_t sequences = divide_up(tiles, chip.multiprocessors / unit_blocks) * tile;
    if (best && units * sequences > int64_t{best->units} * best->sequences) continue;
    best = PersistentPlan{.tile = tile,
                          .units = units,
                          .sequences = static_cast<int>(sequences),
                          .unit_blocks = static_cast<int>(unit_blocks),
                          .sequence_blocks = static_cast<int>(divide_up(layer.batch, sequences)),
                          .shared_bytes = units * unit_bytes};
  }
  return best;
}

RecurrencePath path_from_environment() {
  const std::string setting = os::environment(kVariable);
  if (setting.empty() || setting == "auto") return RecurrencePath::automatic;
  if (setting == "stepwise") return RecurrencePath::stepwise;
  if (setting == "persistent") return RecurrencePath::persistent;
  fail(Code::value, kVariable, " must be auto, stepwise or persistent, not ", quote(setting));
}

}  // namespace

std::optional<PersistentPlan> plan_recurrence(const Recurrence& layer, const Chip& chip,
                                              RecurrencePath path) {
  if (path == RecurrencePath::stepwise || layer.batch == 0 || layer.steps == 0) return {};
  const std::optional<PersistentPlan> plan = best_fit(layer, chip);
  if (path == RecurrencePath::persistent) {
    if (plan) return plan;
    fail(Code::value, kVariable, " is persistent, but a hidden size of ", layer.hidden,
         " with a batch of ", layer.batch, " does not fit that kernel on this GPU");
  }
  // A single step would use each weight once, so there is nothing to gain from keeping them.
  if (!plan || layer.steps == 1) return {};
  const int64_t work = layer.batch * gate_count(layer.cell) * layer.hidden * layer.hidden;
  const int64_t most = chip.tensor_cores ? kMostWorkBesideTensorCores : kMostWork;
  return work <= most * chip.multiprocessors ? plan : std::nullopt;
}

std::optional<PersistentPlan> plan_recurrence(const Recurrence& layer, const Context& context,
                                              Precision precision) {
  const Chip chip{context.multiprocessors(), context.most_shared_bytes(), context.cooperative(),
                  precision != Precision::float32};
  return plan_recurrence(layer, chip, path_from_environment());
}

}  // namespace hr::cuda
