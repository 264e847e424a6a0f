#include "train/group/mpi_library.hpp"

#include <algorithm>
#include <charconv>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/os.hpp"

namespace hr::mpi {
namespace {

constexpr const char* kChosenLibrary = "HEADRACE_MPI_LIBRARY";
constexpr const char* kOpenMpiSize = "OMPI_COMM_WORLD_SIZE";
constexpr const char* kMpichSize = "PMI_SIZE";
constexpr const char* kMpich = "libmpi.so.12";
constexpr const char* kDebianMpich = "libmpich.so.12";
constexpr const char* kOpenMpi = "libmpi.so.40";

// A launcher may have come with a library that the system knows nothing of, as pip's and conda's
// do.
void add_beside_programs(std::vector<std::string>& candidates, const std::string& file_name) {
  const std::string path = os::environment("PATH");
  for (size_t begin = 0, end = 0; begin < path.size(); begin = end + 1) {
    end = std::min(path.find(':', begin), path.size());
    if (path[begin] != '/') continue;
    candidates.push_back(concat(path.substr(begin, end - begin), "/../lib/", file_name));
  }
}

bool is_set(const char* variable) { return !os::environment(variable).empty(); }

int number_in(const char* variable) {
  const std::string text = os::environment(variable);
  int number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

// Those that may go with the launcher, the likeliest first. MPICH speaks PMIx only if it was built
// for that, and otherwise aborts the job.
std::vector<std::string> file_names() {
  if (is_set(kOpenMpiSize)) return {kOpenMpi};
  if (is_set("PMIX_RANK") && !is_set(kMpichSize)) return {kOpenMpi, kMpich, kDebianMpich};
  return {kMpich, kDebianMpich, kOpenMpi};
}

bool is_initialized(void* library) {
  int (*initialized)(int*) = Library::Symbol{os::find_symbol(library, "MPI_Initialized")};
  int answer = 0;
  return initialized != nullptr && initialized(&answer) == 0 && answer != 0;
}

// Two MPIs in one process would both answer the launcher. One that has not been initialised may be
// there only because some other library links it, so it does not overrule an mpiexec.
void* find_loaded() {
  void* idle = nullptr;
  for (const char* file_name : {kMpich, kDebianMpich, kOpenMpi}) {
    void* library = os::find_loaded_library(file_name);
    if (library == nullptr) continue;
    if (is_initialized(library)) return library;
    if (!is_set(std::string_view(file_name) == kOpenMpi ? kMpichSize : kOpenMpiSize))
      idle = library;
  }
  return idle;
}

std::vector<std::string> candidates() {
  if (is_set(kChosenLibrary)) return {os::environment(kChosenLibrary)};
  std::vector<std::string> found;
  for (const std::string& file_name : file_names()) {
    found.push_back(file_name);
    add_beside_programs(found, file_name);
  }
  return found;
}

void* load() {
  if (void* loaded = is_set(kChosenLibrary) ? nullptr : find_loaded()) return loaded;
  std::string first_error;
  for (const std::string& candidate : candidates()) {
    std::string error;
    if (void* library = os::load_global_library(candidate, error)) return library;
    if (first_error.empty()) first_error = error;
  }
  fail(Code::device, "no MPI library could be loaded (", first_error, "). On Linux, install MPICH ",
       "with `pip install mpich` or Open MPI with `apt install openmpi-bin`, or set ",
       kChosenLibrary, " to the path of a libmpi.so");
}

void* sentinel(intptr_t number) {
  return reinterpret_cast<void*>(number);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace

Library::Library() : handle_(load()) {}

bool Library::is_open_mpi() const {
  return os::find_symbol(handle_, "ompi_mpi_comm_world") != nullptr;
}

Library::Symbol Library::operator[](const char* name) const {
  void* address = os::find_symbol(handle_, name);
  if (address == nullptr) fail(Code::device, "the MPI library has no ", name);
  return {address};
}

// Under Slurm, mpiexec has srun start one task on each machine, so its own count comes first.
void require_launched_alone() {
  const int ranks = number_in(is_set(kOpenMpiSize) ? kOpenMpiSize : kMpichSize);
  const int tasks = number_in("SLURM_STEP_NUM_TASKS");
  if (ranks > 1) {
    fail(Code::device, "mpiexec has started ", ranks, " ranks, but MPI sees only one: the library ",
         "and mpiexec are of different MPIs; set ", kChosenLibrary, " to its own");
  }
  if (ranks == 0 && tasks > 1) {
    fail(Code::device, "srun has started ", tasks,
         " tasks, but MPI sees only one; start them with ",
         "mpiexec, or with `srun --mpi=pmi2` for MPICH or `srun --mpi=pmix` for Open MPI");
  }
}

Constants<int> mpich_constants() {
  return {.comm_world = 0x44000000,
          .comm_self = 0x44000001,
          .byte = 0x4c00010d,
          .float32 = 0x4c00040a,
          .sum = 0x58000003,
          .errors_return = 0x54000001,
          .info_null = 0x1c000000,
          .in_place = sentinel(-1),
          .status_ignore = sentinel(1),
          .any_source = -2,
          .comm_type_shared = 1};
}

Constants<void*> open_mpi_constants(const Library& library) {
  return {.comm_world = library["ompi_mpi_comm_world"].address,
          .comm_self = library["ompi_mpi_comm_self"].address,
          .byte = library["ompi_mpi_byte"].address,
          .float32 = library["ompi_mpi_float"].address,
          .sum = library["ompi_mpi_op_sum"].address,
          .errors_return = library["ompi_mpi_errors_return"].address,
          .info_null = library["ompi_mpi_info_null"].address,
          .in_place = sentinel(1),
          .status_ignore = nullptr,
          .any_source = -1,
          .comm_type_shared = 0};
}

}  // namespace hr::mpi
