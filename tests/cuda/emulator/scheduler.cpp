// Runs a grid on the host: one block at a time, with a fiber for each thread. A thread runs until
// it must wait, and a warp as far ahead of the others as it can, so a missing barrier shows.

#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

struct Index {
  unsigned x;
};

extern "C" {
Index threadIdx, blockIdx;
long emulator_block_serial;
}

namespace {

constexpr int kMostThreads = 1024;
constexpr int kWarp = 32;
constexpr size_t kStackBytes = 256 * 1024;

enum State { kReady, kAtExchange, kAtBarrier, kFinished };

// swapcontext makes a system call, so it only starts each fiber; switches are plain jumps.
using Context = void* [5];

struct Fiber {
  Context context;
  bool exists;
  State state;
  unsigned long long offered, received;
  int from_lane;
};

Fiber fibers[kMostThreads];
Context scheduler;
void (*kernel)(void**);
void** kernel_arguments;

__attribute__((noipa)) void jump(Context to) { __builtin_longjmp(to, 1); }

__attribute__((noipa)) void switch_context(Context from, Context to) {
  if (!__builtin_setjmp(from)) jump(to);
}

Fiber& wait_in(State state) {
  Fiber& fiber = fibers[threadIdx.x];
  fiber.state = state;
  switch_context(fiber.context, scheduler);
  return fiber;
}

void serve() {
  for (;;) {
    kernel(kernel_arguments);
    wait_in(kFinished);
  }
}

__attribute__((noipa)) void start_fiber() {
  static ucontext_t start;
  getcontext(&start);
  start.uc_stack = {malloc(kStackBytes), 0, kStackBytes};
  makecontext(&start, serve, 0);
  setcontext(&start);
}

__attribute__((noipa)) void resume(int thread) {
  threadIdx.x = thread;
  if (fibers[thread].exists) return switch_context(scheduler, fibers[thread].context);
  fibers[thread].exists = true;
  if (!__builtin_setjmp(scheduler)) start_fiber();
}

int count(const Fiber* first, int length, State state) {
  int total = 0;
  for (int k = 0; k < length; ++k) total += first[k].state == state;
  return total;
}

// False if only some of the warp reach a shuffle, whose mask always names them all.
bool run_warp(int first, bool reversed) {
  Fiber* warp = fibers + first;
  for (;;) {
    for (int k = 0; k < kWarp; ++k) {
      const int lane = reversed ? kWarp - 1 - k : k;
      if (warp[lane].state == kReady) resume(first + lane);
    }
    const int exchanging = count(warp, kWarp, kAtExchange);
    if (exchanging < kWarp) return exchanging == 0;
    for (int k = 0; k < kWarp; ++k) {
      warp[k].received = warp[warp[k].from_lane].offered;
      warp[k].state = kReady;
    }
  }
}

bool run_block(int threads, bool reversed) {
  ++emulator_block_serial;
  for (;;) {
    for (int k = 0; k < threads; ++k) fibers[k].state = kReady;
    for (int k = 0; k < threads; k += kWarp) {
      if (!run_warp(reversed ? threads - kWarp - k : k, reversed)) return false;
    }
    const int waiting = count(fibers, threads, kAtBarrier);
    if (waiting < threads) return waiting == 0;
    bool any = false;
    for (int k = 0; k < threads; ++k) any |= fibers[k].offered;
    for (int k = 0; k < threads; ++k) fibers[k].received = any;
  }
}

}  // namespace

extern "C" {

int emulator_barrier(int predicate) {
  fibers[threadIdx.x].offered = predicate != 0;
  return int(wait_in(kAtBarrier).received);
}

unsigned long long emulator_exchange(unsigned long long bits, int from_lane) {
  fibers[threadIdx.x].offered = bits;
  fibers[threadIdx.x].from_lane = from_lane;
  return wait_in(kAtExchange).received;
}

// False if the threads of a block disagreed about a barrier or a shuffle.
bool emulator_launch(void (*run_thread)(void**), void** arguments, unsigned blocks, int threads,
                     bool reversed) {
  kernel = run_thread;
  kernel_arguments = arguments;
  for (unsigned k = 0; k < blocks; ++k) {
    blockIdx.x = reversed ? blocks - 1 - k : k;
    if (run_block(threads, reversed)) continue;
    for (Fiber& fiber : fibers) fiber.exists = false;  // they are stuck inside the kernel
    return false;
  }
  return true;
}

// Exactly `size` bytes, so that AddressSanitizer sees an overrun of one. They read as NaN.
void* emulator_allocate(size_t size) {
  void* memory = nullptr;
  return posix_memalign(&memory, 256, size) ? nullptr : memset(memory, 0xff, size);
}

void emulator_free(void* memory, size_t size) {
  explicit_bzero(memory, size);  // so that a use after this gives a wrong number
  free(memory);
}
}
