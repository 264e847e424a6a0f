#include "graph/schedule/narrowing.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

namespace hr {
namespace {

constexpr int64_t kWideBytes = size_of(DType::float32);
constexpr int64_t kNarrowBytes = size_of(DType::bfloat16);

bool has(const Narrowable::Indices& indices, size_t index) {
  return index < indices.size() && indices[index];
}

class Narrowing {
 public:
  Narrowing(Schedule& schedule, const ValueTypes& types)
      : schedule_(schedule), types_(types), values_(types.size()) {
    for (ValueId id = 0; Entry& value : values_) value.owner = id++;
    for (const auto& [id, owner, offset] : schedule.aliases) values_[id] = {owner, offset};
  }

  void run() {
    count_uses();
    find_paths_to_products();
    for (const Schedule::Step& step : schedule_.steps) choose_outputs(step);
    store_narrowly();
    for (Schedule::Step& step : std::exchange(schedule_.steps, {})) add_with_shared_copies(step);
    find_lifetimes();
  }

 private:
  struct Entry {
    ValueId owner = kNoValue;
    int64_t offset = 0;  // In bytes, while it is float32.

    // The rest is of an owner.
    int writes = 0;
    int operand_reads = 0;  // By products, of all its elements.
    bool has_other_readers = false;
    bool stays_wide = false;
    bool reaches_product = false;
    bool narrow = false;
    ValueId copy = kNoValue;  // As bfloat16.
  };

  Entry& owner_of(ValueId id) { return values_[values_[id].owner]; }
  int64_t stored_count(ValueId id) const { return types_[values_[id].owner].shape.count(); }
  bool is_float(ValueId id) const { return id != kNoValue && types_[id].dtype == DType::float32; }

  bool multiplies_whole(const Schedule::Step& step, size_t input) const {
    const ValueId id = step.inputs[input];
    return has(step.narrowable.operands, input) && is_float(id) &&
           types_[id].shape.count() >= stored_count(id);
  }

  void count_uses() {
    for (const Schedule::Result& result : schedule_.results) {
      if (result.value != kNoValue) owner_of(result.value).stays_wide = true;
    }
    for (const Schedule::Step& step : schedule_.steps) {
      const auto& [operands, inputs, outputs] = step.narrowable;
      for (size_t index = 0; index < step.inputs.size(); ++index) {
        if (step.inputs[index] == kNoValue) continue;
        Entry& owner = owner_of(step.inputs[index]);
        owner.operand_reads += multiplies_whole(step, index) ? 1 : 0;
        owner.reaches_product |= has(operands, index);
        owner.has_other_readers |= !has(operands, index);
        owner.stays_wide |= !has(operands | inputs, index);
      }
      for (size_t index = 0; const ValueId id : step.outputs) {
        Entry& owner = owner_of(id);
        ++owner.writes;
        owner.stays_wide |= !has(outputs, index++) || !is_float(id);
      }
    }
  }

  void find_paths_to_products() {
    for (const Schedule::Step& step : std::views::reverse(schedule_.steps)) {
      bool leads_on = false;
      for (size_t index = 0; const ValueId id : step.outputs) {
        leads_on |= has(step.narrowable.outputs, index++) && owner_of(id).reaches_product;
      }
      for (const ValueId id : step.inputs) {
        if (leads_on && id != kNoValue) owner_of(id).reaches_product = true;
      }
    }
  }

  bool has_narrow_sources(const Schedule::Step& step, ValueId output) {
    bool any = false;
    for (const ValueId id : step.inputs) {
      if (!is_float(id)) continue;
      if (!owner_of(id).narrow && stored_count(id) >= stored_count(output)) return false;
      any |= owner_of(id).narrow;
    }
    return any;
  }

  void choose_outputs(const Schedule::Step& step) {
    for (const ValueId id : step.outputs) {
      Entry& owner = owner_of(id);
      if (owner.stays_wide || !owner.reaches_product) continue;
      owner.narrow = !owner.has_other_readers || step.narrowable.operands.any() ||
                     has_narrow_sources(step, id);
    }
  }

  void store_narrowly() {
    for (ValueId id = 0; id < std::ssize(values_); ++id) {
      if (owner_of(id).narrow) schedule_.dtypes[id] = DType::bfloat16;
    }
    for (Schedule::Alias& alias : schedule_.aliases) {
      if (values_[alias.owner].narrow) alias.offset = alias.offset / kWideBytes * kNarrowBytes;
    }
    for (Schedule::Buffer& buffer : schedule_.buffers) {
      if (values_[buffer.value].narrow) buffer.bytes = stored_count(buffer.value) * kNarrowBytes;
    }
  }

  ValueId add_narrow_value() {
    schedule_.dtypes.push_back(DType::bfloat16);
    return static_cast<ValueId>(schedule_.dtypes.size() - 1);
  }

  // Inputs and weights are left to the kernels, which keep the weights rounded from call to call.
  void add_with_shared_copies(Schedule::Step& step) {
    for (size_t index = 0; index < step.inputs.size(); ++index) {
      if (!multiplies_whole(step, index)) continue;
      const Entry& value = values_[step.inputs[index]];
      Entry& owner = values_[value.owner];
      if (owner.narrow || owner.writes != 1 || owner.operand_reads < 2) continue;
      if (owner.copy == kNoValue) {
        const int64_t count = stored_count(value.owner);
        owner.copy = add_narrow_value();
        schedule_.buffers.push_back({.value = owner.copy, .bytes = count * kNarrowBytes});
        schedule_.steps.push_back(
            copying_step(*step.node, {1, count, {count}, {1}, {1}}, value.owner, owner.copy));
      }
      const ValueId view = step.inputs[index] = add_narrow_value();
      schedule_.aliases.push_back({view, owner.copy, value.offset / kWideBytes * kNarrowBytes});
    }
    schedule_.steps.push_back(std::move(step));
  }

  void find_lifetimes() {
    constexpr size_t kNever = SIZE_MAX;
    std::vector<Schedule::Buffer*> buffer_of(schedule_.dtypes.size());
    for (Schedule::Buffer& buffer : schedule_.buffers) {
      buffer_of[buffer.value] = &buffer;
      buffer.first_step = kNever;
    }
    for (const auto& [id, owner, offset] : schedule_.aliases) buffer_of[id] = buffer_of[owner];
    for (size_t index = 0; Schedule::Step& step : schedule_.steps) {
      for (const ValueId id : step.inputs) {
        if (id != kNoValue && buffer_of[id] != nullptr) buffer_of[id]->last_step = index;
      }
      step.output_bytes = 0;
      for (const ValueId id : step.outputs) {
        Schedule::Buffer* const buffer = buffer_of[id];
        if (buffer == nullptr) continue;
        if (buffer->first_step == kNever) step.output_bytes += buffer->bytes;
        buffer->first_step = std::min(buffer->first_step, index);
        buffer->last_step = buffer->last_writer = index;
      }
      ++index;
    }
    for (Schedule::Result& result : schedule_.results) {
      if (result.written != kNoValue) result.last_writer = buffer_of[result.written]->last_writer;
    }
    std::ranges::sort(schedule_.buffers, {}, [](const Schedule::Buffer& buffer) {
      return std::pair(buffer.first_step, buffer.value);
    });
  }

  Schedule& schedule_;
  const ValueTypes& types_;
  std::vector<Entry> values_;
};

}  // namespace

void narrow(Schedule& schedule, const ValueTypes& types) { Narrowing(schedule, types).run(); }

}  // namespace hr
