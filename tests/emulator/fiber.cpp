#include "fiber.hpp"

#include <sys/mman.h>

#include <new>

#if defined(__SANITIZE_ADDRESS__)
#define EMULATOR_ASAN
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define EMULATOR_ASAN
#endif
#endif

#ifdef EMULATOR_ASAN
#include <sanitizer/asan_interface.h>
#endif

// Pushes the registers that a call must preserve, stores the stack pointer in *save, and pops those
// registers from the stack at `load`.
extern "C" void emulator_switch_stacks(void** save, void* load);

#if defined(__x86_64__)
asm(R"(
  .pushsection .text
  .globl emulator_switch_stacks
  .hidden emulator_switch_stacks
emulator_switch_stacks:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  ret
  .popsection
)");
// Six registers, the address to go on at, and the place of that function's own return address.
constexpr int kFrameWords = 8;
constexpr int kReturnAddressWord = 6;
#elif defined(__aarch64__)
asm(R"(
  .pushsection .text
  .balign 4
  .globl emulator_switch_stacks
  .hidden emulator_switch_stacks
emulator_switch_stacks:
  stp x29, x30, [sp, -160]!
  stp x19, x20, [sp, 16]; stp x21, x22, [sp, 32]; stp x23, x24, [sp, 48]
  stp x25, x26, [sp, 64]; stp x27, x28, [sp, 80]
  stp d8, d9, [sp, 96]; stp d10, d11, [sp, 112]; stp d12, d13, [sp, 128]; stp d14, d15, [sp, 144]
  mov x2, sp
  str x2, [x0]
  mov sp, x1
  ldp x19, x20, [sp, 16]; ldp x21, x22, [sp, 32]; ldp x23, x24, [sp, 48]
  ldp x25, x26, [sp, 64]; ldp x27, x28, [sp, 80]
  ldp d8, d9, [sp, 96]; ldp d10, d11, [sp, 112]; ldp d12, d13, [sp, 128]; ldp d14, d15, [sp, 144]
  ldp x29, x30, [sp], 160
  ret
  .popsection
)");
constexpr int kFrameWords = 20;
constexpr int kReturnAddressWord = 1;
#else
#error "The emulator's fibers are written for x86-64 and AArch64"
#endif

namespace emulator {
namespace {

constexpr size_t kGuardBytes = size_t{64} << 10;
constexpr size_t kStackBytes = size_t{128} << 10;

// A guard keeps the stacks from merging into one mapping, of which Linux allows a process 65,530:
// too few for a cooperative launch on a large chip. Its threads all run the same code, so some will
// do.
constexpr size_t kMostGuarded = 8192;
size_t alive = 0;

struct Stack {
  const void* bottom = nullptr;
  size_t bytes = 0;
};

Fiber* running = nullptr;
void* scheduler_stack_pointer = nullptr;
Stack scheduler_stack;

// AddressSanitizer has to be told which stack is in use.
#ifdef EMULATOR_ASAN
void announce_switch(void** frames, Stack to) {
  __sanitizer_start_switch_fiber(frames, to.bottom, to.bytes);
}
Stack confirm_switch(void* frames) {
  Stack from;
  __sanitizer_finish_switch_fiber(frames, &from.bottom, &from.bytes);
  return from;
}
void forget_frames(Stack stack) { __asan_unpoison_memory_region(stack.bottom, stack.bytes); }
#else
void announce_switch(void** /*frames*/, Stack /*to*/) {}
Stack confirm_switch(void* /*frames*/) { return {}; }
void forget_frames(Stack /*stack*/) {}
#endif

// Returns, once something switches back, the stack that did so.
Stack switch_to(Stack to, void* stack_pointer, void** save) {
  void* frames = nullptr;
  announce_switch(&frames, to);
  emulator_switch_stacks(save, stack_pointer);
  return confirm_switch(frames);
}

}  // namespace

Fiber::Fiber(void (*body)()) : body_(body) {
  void* mapping = mmap(nullptr, kGuardBytes + kStackBytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapping == MAP_FAILED) throw std::bad_alloc();
  mapping_ = static_cast<std::byte*>(mapping);
  static size_t created = 0;
  if (alive++ < kMostGuarded && mprotect(mapping_, kGuardBytes, PROT_NONE) != 0) {
    throw std::bad_alloc();
  }
  // Staggered, or the tops of all stacks would compete for the same cache sets.
  std::byte* top = mapping_ + kGuardBytes + kStackBytes - created++ % 64 * 448;
  void** frame = reinterpret_cast<void**>(top) - kFrameWords;
  frame[kReturnAddressWord] = reinterpret_cast<void*>(start);
  stack_pointer_ = static_cast<void*>(frame);
}

Fiber::~Fiber() {
  --alive;
  forget_frames({mapping_ + kGuardBytes, kStackBytes});
  munmap(mapping_, kGuardBytes + kStackBytes);
}

void Fiber::resume() {
  running = this;
  switch_to({mapping_ + kGuardBytes, kStackBytes}, stack_pointer_, &scheduler_stack_pointer);
}

void Fiber::yield() {
  scheduler_stack = switch_to(scheduler_stack, scheduler_stack_pointer, &running->stack_pointer_);
}

void Fiber::start() {
  scheduler_stack = confirm_switch(nullptr);
  running->body_();
}

}  // namespace emulator
