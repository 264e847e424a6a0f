// Finding an MPI library, and calling it without its header.
//
// There are two binary interfaces. MPICH's, which Intel MPI, MVAPICH and Cray's share, has integers
// for handles, and fixed numbers for those that are predefined. Open MPI's has pointers, and
// exports the objects that the predefined ones point at.
#pragma once

#include <cstdint>

namespace hr::mpi {

inline constexpr int kThreadSerialized = 2;
inline constexpr int kThreadMultiple = 3;
inline constexpr int kLongestError = 512;

class Library {
 public:
  // Converts to whichever function pointer it initialises.
  struct Symbol {
    void* address;

    template <class Function>
    operator Function*() const {
      return reinterpret_cast<Function*>(address);
    }
  };

  // The one that the program has loaded, or else the one that goes with the launcher. If there is
  // none, it says how to install one.
  Library();

  bool is_open_mpi() const;
  Symbol operator[](const char* name) const;

 private:
  void* handle_;
};

// For a process that MPI takes to be alone. Fails if its launcher has started others, since each
// would train by itself as rank 0.
void require_launched_alone();

template <class Handle>
struct Constants {
  Handle comm_world;
  Handle comm_self;
  Handle byte;
  Handle float32;
  Handle sum;
  Handle errors_return;
  Handle info_null;
  void* in_place;
  void* status_ignore;
  int any_source;
  int comm_type_shared;
};

Constants<int> mpich_constants();
Constants<void*> open_mpi_constants(const Library& library);

template <class Handle>
struct Functions {
  using CopyAttribute = int(Handle, int, void*, void*, void*, int*);
  using DeleteAttribute = int(Handle, int, void*, void*);

  Library library;
  int (*initialized)(int*) = library["MPI_Initialized"];
  int (*init_thread)(int*, char***, int, int*) = library["MPI_Init_thread"];
  int (*query_thread)(int*) = library["MPI_Query_thread"];
  int (*finalized)(int*) = library["MPI_Finalized"];
  int (*finalize)() = library["MPI_Finalize"];
  int (*abort)(Handle, int) = library["MPI_Abort"];
  int (*error_string)(int, char*, int*) = library["MPI_Error_string"];
  int (*comm_dup)(Handle, Handle*) = library["MPI_Comm_dup"];
  int (*comm_split_type)(Handle, int, int, Handle, Handle*) = library["MPI_Comm_split_type"];
  int (*comm_free)(Handle*) = library["MPI_Comm_free"];
  int (*comm_rank)(Handle, int*) = library["MPI_Comm_rank"];
  int (*comm_size)(Handle, int*) = library["MPI_Comm_size"];
  int (*comm_set_errhandler)(Handle, Handle) = library["MPI_Comm_set_errhandler"];
  int (*comm_create_keyval)(CopyAttribute*, DeleteAttribute*, int*,
                            void*) = library["MPI_Comm_create_keyval"];
  int (*comm_set_attr)(Handle, int, void*) = library["MPI_Comm_set_attr"];
  int (*iallreduce)(const void*, void*, int, Handle, Handle, Handle,
                    Handle*) = library["MPI_Iallreduce"];
  int (*ibcast)(void*, int, Handle, int, Handle, Handle*) = library["MPI_Ibcast"];
  int (*isend)(const void*, int, Handle, int, int, Handle, Handle*) = library["MPI_Isend"];
  int (*irecv)(void*, int, Handle, int, int, Handle, Handle*) = library["MPI_Irecv"];
  int (*test)(Handle*, int*, void*) = library["MPI_Test"];
};

}  // namespace hr::mpi
