// The deleter, the capsule destructor and the Ctrl-C of the Python package.
#include <initializer_list>

#include "arguments.hpp"
#include "base/callback_gate.hpp"
#include "base/cancellation.hpp"
#include "guard.hpp"
#include "tensor/dlpack.hpp"

using namespace hr;
using namespace hr::c_api;

namespace {

// Functions of CPython's stable ABI, with void* for PyObject*.
struct Python {
  int (*gil_state_ensure)();
  void (*gil_state_release)(int state);
  void (*dec_ref)(void* object);
  void (*err_fetch)(void** type, void** value, void** traceback);
  void (*err_restore)(void* type, void* value, void* traceback);
  int (*capsule_is_valid)(void* capsule, const char* name);
  void* (*capsule_get_pointer)(void* capsule, const char* name);
};

// Written while the package is imported, before any object can be lent.
Python python;

template <class Function>
void read_function(Function*& function, void* address, const char* name) {
  if (address == nullptr) fail(Code::handle, "the Python function '", name, "' is null");
  function = reinterpret_cast<Function*>(address);
}

// Dropping an object can run any Python code, which must not find an exception in flight.
void with_exception_put_aside(FunctionRef<void()> drop) {
  void* type = nullptr;
  void* value = nullptr;
  void* traceback = nullptr;
  python.err_fetch(&type, &value, &traceback);
  drop();
  python.err_restore(type, value, traceback);
}

}  // namespace

hr_status hr_python_install(const hr_python_api* api) {
  return guard([&] {
    const hr_python_api given = read_struct(api, "api");
    Python read{};
    read_function(read.gil_state_ensure, given.gil_state_ensure, "gil_state_ensure");
    read_function(read.gil_state_release, given.gil_state_release, "gil_state_release");
    read_function(read.dec_ref, given.dec_ref, "dec_ref");
    read_function(read.err_fetch, given.err_fetch, "err_fetch");
    read_function(read.err_restore, given.err_restore, "err_restore");
    read_function(read.capsule_is_valid, given.capsule_is_valid, "capsule_is_valid");
    read_function(read.capsule_get_pointer, given.capsule_get_pointer, "capsule_get_pointer");
    python = read;
  });
}

void hr_python_cancel_on_ctrl_c(void) { cancel_on_ctrl_c(); }

void hr_python_release_object(void* object) {
  if (object == nullptr || python.dec_ref == nullptr) return;
  call_foreign([&] {
    const int state = python.gil_state_ensure();
    with_exception_put_aside([&] { python.dec_ref(object); });
    python.gil_state_release(state);
  });
}

// Python calls this with the GIL held. A consumer that took the tensor has renamed the capsule.
void hr_python_destroy_capsule(void* capsule) {
  if (capsule == nullptr || python.capsule_is_valid == nullptr) return;
  with_exception_put_aside([&] {
    for (const bool versioned : {true, false}) {
      const char* name = versioned ? "dltensor_versioned" : "dltensor";
      if (python.capsule_is_valid(capsule, name) != 0) {
        delete_dlpack(python.capsule_get_pointer(capsule, name), versioned);
      }
    }
  });
}
