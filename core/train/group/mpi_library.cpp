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

std::vector<std::string> candidates() {
  if (const std::string chosen = os::environment(kChosenLibrary); !chosen.empty()) return {chosen};
  std::vector<std::string> found;
  if (os::environment(kOpenMpiSize).empty()) {
    found = {"libmpi.so.12", "libmpich.so.12"};
    add_beside_programs(found, "libmpi.so.12");
  }
  found.emplace_back("libmpi.so.40");
  add_beside_programs(found, "libmpi.so.40");
  return found;
}

void* load() {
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

int launched_ranks() {
  int ranks = 1;
  for (const char* variable : {kMpichSize, kOpenMpiSize}) {
    const std::string text = os::environment(variable);
    std::from_chars(text.data(), text.data() + text.size(), ranks);
  }
  return ranks;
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
