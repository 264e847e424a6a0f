// The processes that train one model together.
//
// Ranks that disagree on the size of a collective hang or corrupt memory. So whatever they do
// together starts with a rendezvous, whose size is fixed: there they find out whether all have come
// for the same thing, and whether any has failed on its way.
#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/function_ref.hpp"
#include "base/os.hpp"
#include "tensor/tensor_map.hpp"
#include "train/group/collectives.hpp"
#include "train/group/watchdog.hpp"

namespace hr {

// Which collective operation a rank has come to a rendezvous for.
enum class CollectiveTag : uint8_t {
  create,
  step,
  fit,
  evaluate,
  save,
  load,
  all_reduce,
  broadcast,
  barrier,
  connect,
};

// What ranks get that have come to a rendezvous for different things. `calls` says how many for
// which.
Error different_calls(const std::string& calls);
Error different_terms(CollectiveTag tag);

// A hash of the terms, a bit to a float. Where all ranks agree, each sums to 0 or to their number.
void spell_terms(uint64_t terms, std::span<float> bits);

class DeviceTransport;

// Training steps that the ranks take with no rendezvous between them.
class Streak {
 public:
  virtual ~Streak() = default;

  // Brings it to an end on all ranks, so that they can meet. `failed` is why this one wants to.
  // Returns an error of those steps that this rank has still to raise, or null.
  virtual std::exception_ptr end(bool failed) = 0;
};

// The fields are those of hr_group_info.
struct Place {
  int rank = 0;
  int world_size = 1;
  int local_rank = 0;
};

// `name` is for the message.
void require_rank(const char* name, int rank, const Place& place);

class Group {
 public:
  // This process alone, for which every collective is done already.
  Group();
  Group(const Place& place, std::unique_ptr<Collectives> collectives);
  ~Group();

  const Place& place() const { return place_; }
  bool alone() const { return place_.world_size == 1; }
  bool leads() const { return place_.rank == 0; }

  // Waits for all ranks, and returns how many are `busy`. Fails on all of them if one has failed an
  // attempt, or if they differ in the tag or in its `terms`, which are hashed.
  int rendezvous(CollectiveTag tag, uint64_t terms = 0, bool busy = false);

  // Runs this rank's own work on the way to a rendezvous. If it fails, that rendezvous fails for
  // the other ranks, and this one does not go there.
  template <class Work>
  decltype(auto) attempt(Work work) {
    try {
      return work();
    } catch (const std::exception&) {
      announce_failure();
      throw;
    }
  }

  // For a rank that can no longer keep in step with the others: all later calls fail.
  void give_up(std::string reason);

  template <class Work>
  decltype(auto) give_up_if_fails(Work work) {
    try {
      return work();
    } catch (const std::exception& error) {
      give_up(error.what());
      throw;
    }
  }

  // The next rendezvous, or a failed attempt, ends it.
  void begin_streak(std::shared_ptr<Streak> streak) { streak_ = std::move(streak); }
  bool is_in(const Streak& streak) const { return streak_.get() == &streak; }

  // All ranks call it together, each with its own device. Null if their data has to go through the
  // host. It lives as long as the group.
  DeviceTransport* connect(Device& device);

  // Runs a call of a transport's, unless the group is over. It is over if that fails.
  void use_transport(FunctionRef<void()> collective);

  Collectives* collectives() const { return collectives_.get(); }
  void set_cores_busy(bool busy) { collectives_->set_cores_busy(busy); }
  Watchdog* watchdog() const { return collectives_ ? collectives_->watchdog() : nullptr; }

  // The rest may be called only after a rendezvous.

  void all_reduce(std::span<float> values);
  void broadcast(std::span<std::byte> bytes, int root);

  // In place. It is only queued if there is a `transport`. Without one the tensor must be float32.
  void all_reduce(const Tensor& tensor, DeviceTransport* transport);

  // What `root` passed. Tensors come back on the host.
  std::string share(std::string text, int root = 0);
  TensorMap share(const TensorMap& tensors, int root = 0);

  // The items of each rank in turn. All pass equally many, and few.
  template <class Item>
  std::vector<Item> gather(const std::vector<Item>& own) {
    std::vector<Item> all(own.size() * place_.world_size);
    gather_bytes(std::as_bytes(std::span(own)), std::as_writable_bytes(std::span(all)));
    return all;
  }

 private:
  struct Connection {
    const Device* device;
    std::unique_ptr<DeviceTransport> transport;  // May be null.
  };

  void require_usable_here() const;

  // Ends the streak, and waits for the GPUs' collectives. As Streak::end.
  std::exception_ptr settle(bool failed);
  void gather_bytes(std::span<const std::byte> own, std::span<std::byte> all);

  template <class Plain>
  Plain share_plain(Plain value, int root) {
    broadcast(std::as_writable_bytes(std::span(&value, 1)), root);
    return value;
  }

  // Call it while the exception is being handled.
  void announce_failure();

  // The error of the lowest rank that has one. `own` may be null.
  Error first_failure(const Error* own);

  Place place_;
  std::unique_ptr<Collectives> collectives_;
  uint64_t fork_generation_ = os::fork_generation();
  std::mutex mutex_;
  std::string why_over_;  // Empty while the group works.

  std::vector<Connection> connections_;  // All ranks have made them together.
  std::shared_ptr<Streak> streak_;
};

}  // namespace hr
