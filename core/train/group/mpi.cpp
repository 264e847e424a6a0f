// Collectives over MPI. They are its non-blocking ones, polled here: its own waits would spin on a
// core that the backward pass needs, and would never notice that a rank has left.
//
// A launcher ends the job when a process dies, or exits without finalising MPI. So a process that
// exits with an error does just that. One that finalises first tells all others how many
// collectives it has made, and a rank that waits in a later one fails. A rank that has given up a
// collective aborts the job as it exits, since the launcher may be waiting for a host it has lost.
#include "train/group/mpi.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <cstdio>
#include <mutex>
#include <thread>
#include <vector>

#include "base/deadline.hpp"
#include "base/error.hpp"
#include "base/thread_pool.hpp"
#include "kernels/devices.hpp"
#include "train/group/mpi_library.hpp"

namespace hr {
namespace mpi {
namespace {

constexpr size_t kLongestMessage = size_t{1} << 28;  // In elements, which MPI counts in an int.
constexpr int64_t kEagerMs = 20;
constexpr auto kNap = std::chrono::microseconds(250);

// Each core is divided between the ranks that may run on it, of which `claims` has the number.
int share_of_cores(const std::vector<int>& own, std::span<const float> claims, int local_size) {
  const int usable = os::usable_cores();
  if (usable != std::ssize(own))
    return std::max(1, usable / local_size);  // A quota binds them all.
  double share = 1e-6;
  for (const int core : own) share += 1.0 / claims[core % claims.size()];
  return std::max(1, static_cast<int>(share));
}

int64_t timeout_from_environment() {
  const std::string text = os::environment("HEADRACE_MPI_TIMEOUT");
  if (text.empty()) return -1;
  int32_t seconds = 0;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, seconds).ptr != end || seconds < 1) {
    fail(Code::value, "HEADRACE_MPI_TIMEOUT is ", quote(text),
         ", but must be a whole number of seconds, from 1");
  }
  return int64_t{seconds} * 1000;
}

// Lives as long as the process.
template <class Handle>
class Transport final : public Collectives {
 public:
  Transport(const Library& library, const Constants<Handle>& constants)
      : mpi_{library}, constants_(constants) {
    watchdog_.set_timeout_ms(timeout_from_environment());
    initialize();
    check(mpi_.comm_dup(constants_.comm_world, &world_));
    check(mpi_.comm_set_errhandler(world_, constants_.errors_return));
    check(mpi_.comm_rank(world_, &place_.rank));
    check(mpi_.comm_size(world_, &place_.world_size));
    if (place_.world_size == 1) require_launched_alone();
    share_the_machine();
    watch_for_leavers();
  }

  const Place& place() const { return place_; }

  void all_reduce(std::span<float> values) override {
    in_pieces(values.size(), [&](size_t first, int count, Handle* request) {
      return mpi_.iallreduce(constants_.in_place, &values[first], count, constants_.float32,
                             constants_.sum, world_, request);
    });
  }

  void broadcast(std::span<std::byte> bytes, int root) override {
    in_pieces(bytes.size(), [&](size_t first, int count, Handle* request) {
      return mpi_.ibcast(&bytes[first], count, constants_.byte, root, world_, request);
    });
  }

  void set_cores_busy(bool busy) override { cores_busy_ = busy; }
  Watchdog* watchdog() override { return &watchdog_; }

  bool starts_nccl_unasked() const override { return true; }
  int64_t count_queued() override { return collectives_++; }
  void abandon() override { occupied_ = true; }

  void require_ranks(int64_t number) override {
    if (thread_level_ == kThreadMultiple) listen();
    const std::lock_guard lock(farewells_mutex_);
    if (earliest_.collectives > number) return;
    fail(Code::state, "rank ", earliest_.rank, " has left the job, and the others need it");
  }

  void listen() override {
    const std::lock_guard lock(farewells_mutex_);
    while (staying_ > 0 && is_done(arrival_)) {
      if (arriving_.collectives < earliest_.collectives) earliest_ = arriving_;
      --staying_;
      expect_farewell();
    }
  }

 private:
  struct Farewell {
    int64_t rank = 0;
    int64_t collectives = INT64_MAX;
  };

  void check(int status) const {
    if (status == 0) return;
    std::array<char, kLongestError + 1> text{};
    int length = 0;
    mpi_.error_string(status, text.data(), &length);
    fail(Code::state, "MPI has failed, perhaps with another rank: ", text.data());
  }

  int ask(int (*question)(int*)) const {
    int answer = 0;
    check(question(&answer));
    return answer;
  }

  bool is_done(Handle& request) const {
    int done = 0;
    check(mpi_.test(&request, &done, constants_.status_ignore));
    return done != 0;
  }

  // Naps between polls if the core has other work, or if the wait has grown long.
  void poll_until(FunctionRef<bool()> done) const {
    const Deadline eager_until = deadline_after(kEagerMs);
    while (!done()) {
      if (cores_busy_ || Clock::now() > eager_until) {
        std::this_thread::sleep_for(kNap);
      } else {
        std::this_thread::yield();
      }
    }
  }

  void initialize() {
    if (ask(mpi_.finalized) != 0) fail(Code::state, "the program has already finalised MPI");
    if (ask(mpi_.initialized) == 0) {
      int provided = 0;
      check(mpi_.init_thread(nullptr, nullptr, kThreadMultiple, &provided));
      static const Functions<Handle> kMpi = mpi_;
      static const uint64_t kGeneration = os::fork_generation();
      os::at_exit([](int status) {
        int finalized = 0;
        if ((status != 0 && !occupied_) || kGeneration != os::fork_generation()) return;
        if (kMpi.finalized(&finalized) == 0 && finalized == 0) kMpi.finalize();
      });
    }
    thread_level_ = ask(mpi_.query_thread);
    if (thread_level_ < kThreadSerialized) {
      fail(Code::state, "MPI must be initialised by MPI_Init_thread with MPI_THREAD_SERIALIZED or ",
           "more, since gradients are sent from another thread");
    }
  }

  void share_the_machine() {
    Handle machine{};
    int local_size = 1;
    check(mpi_.comm_split_type(world_, constants_.comm_type_shared, place_.rank,
                               constants_.info_null, &machine));
    check(mpi_.comm_rank(machine, &place_.local_rank));
    check(mpi_.comm_size(machine, &local_size));

    const std::vector<int> cores = os::allowed_cores();
    std::vector<float> claims(kMaxThreads);
    for (const int core : cores) ++claims[core % claims.size()];
    Handle request{};
    check(mpi_.iallreduce(constants_.in_place, claims.data(), kMaxThreads, constants_.float32,
                          constants_.sum, machine, &request));
    poll_until([&] { return is_done(request); });
    check(mpi_.comm_free(&machine));

    set_local_rank(place_.local_rank);
    if (os::environment("HEADRACE_NUM_THREADS").empty()) {
      set_thread_count(std::min(thread_count(), share_of_cores(cores, claims, local_size)));
    }
  }

  // MPI_Finalize, whoever calls it, begins by deleting the attributes of MPI_COMM_SELF.
  void watch_for_leavers() {
    const auto never_copy = [](Handle, int, void*, void*, void*, int* copied) {
      return *copied = 0;
    };
    const auto on_finalize = [](Handle, int, void* transport, void*) {
      return static_cast<Transport*>(transport)->leave();
    };
    int key = 0;
    check(mpi_.comm_create_keyval(never_copy, on_finalize, &key, nullptr));
    check(mpi_.comm_set_attr(constants_.comm_self, key, this));
    staying_ = place_.world_size - 1;
    expect_farewell();
  }

  void expect_farewell() {
    if (staying_ == 0) return;
    check(mpi_.irecv(&arriving_, sizeof arriving_, constants_.byte, constants_.any_source, 0,
                     world_, &arrival_));
  }

  void in_pieces(size_t size, FunctionRef<int(size_t, int, Handle*)> begin) {
    if (occupied_.exchange(true)) fail(Code::state, "the program has finalised MPI");
    for (size_t first = 0; first < size; first += kLongestMessage) {
      const Clock::time_point start = Clock::now();
      watchdog_.check(start);
      Handle request{};
      check(begin(first, static_cast<int>(std::min(size - first, kLongestMessage)), &request));
      poll_until([&] {
        if (is_done(request)) return true;
        listen();
        require_ranks(collectives_);
        watchdog_.check(start);
        return false;
      });
      ++collectives_;
    }
    occupied_ = false;
  }

  // Waits until all ranks are leaving. A collective that is under way can be neither finished nor
  // cancelled, so with one the job is aborted.
  int leave() noexcept {
    try {
      if (occupied_.exchange(true)) fail(Code::state, "a collective is under way");
      const Farewell own{place_.rank, collectives_};
      std::vector<Handle> sends;
      for (int rank = 0; rank < place_.world_size; ++rank) {
        if (rank == place_.rank) continue;
        check(
            mpi_.isend(&own, sizeof own, constants_.byte, rank, 0, world_, &sends.emplace_back()));
      }
      poll_until([&] {
        listen();
        while (!sends.empty() && is_done(sends.back())) sends.pop_back();
        return sends.empty() && staying_ == 0;
      });
      return 0;
    } catch (const std::exception&) {
      std::fflush(nullptr);
      // For any other communicator, MPICH tells the ranks and not the launcher.
      return mpi_.abort(constants_.comm_world, 1);
    }
  }

  Functions<Handle> mpi_;
  Constants<Handle> constants_;
  Handle world_{};
  Place place_;
  Watchdog watchdog_;
  std::atomic<bool> cores_busy_ = false;
  static inline std::atomic<bool> occupied_ = false;  // For good, after a failure or the farewell.
  int64_t collectives_ = 0;  // Those that are finished, or queued on a GPU.
  int thread_level_ = 0;

  std::mutex farewells_mutex_;
  std::atomic<int> staying_ = 0;  // The other ranks that have sent no farewell.
  Farewell earliest_;
  Farewell arriving_;
  Handle arrival_{};
};

template <class Handle>
std::shared_ptr<Group> join(const Library& library, const Constants<Handle>& constants) {
  auto transport = std::make_unique<Transport<Handle>>(library, constants);
  const Place place = transport->place();
  return std::make_shared<Group>(place, std::move(transport));
}

}  // namespace
}  // namespace mpi

std::shared_ptr<Group> mpi_group() {
  static const auto* group = new std::shared_ptr([] {
    const mpi::Library library;
    return library.is_open_mpi() ? mpi::join(library, mpi::open_mpi_constants(library))
                                 : mpi::join(library, mpi::mpich_constants());
  }());
  return *group;
}

}  // namespace hr
