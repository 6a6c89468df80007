// What threads.pyx needs of C++ and of OpenMP, and plain threads for where there is no OpenMP.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#ifdef __linux__
#include <sched.h>
#endif

#ifdef _OPENMP
#include <omp.h>
#define PYWARP_OPENMP _OPENMP
#else
#define PYWARP_OPENMP 0
static bool omp_get_proc_bind() { return false; }
static int omp_get_num_procs() {
  static const unsigned count = std::thread::hardware_concurrency();
  return count ? int(count) : 1;
}
static int omp_get_max_threads() {
  static const char* const asked = std::getenv("OMP_NUM_THREADS");
  static const int count = asked && std::atoi(asked) > 0 ? std::atoi(asked) : omp_get_num_procs();
  return count;
}
#endif

// LLVM's OpenMP counts only once. But where OpenMP binds threads, the caller's mask is one place.
static int usable_cores() {
#ifdef __linux__
  cpu_set_t mask;
  if (!omp_get_proc_bind() && !sched_getaffinity(0, sizeof mask, &mask)) return CPU_COUNT(&mask);
#endif
  return omp_get_num_procs();
}

// A count that one thread waits on: first awake, since waking takes tens of microseconds.
class Signal {
 public:
  void raise() {
    ++count_;
    if (!sleeps_) return;
    mutex_.lock(), mutex_.unlock();  // the waiter is then either asleep or yet to look
    raised_.notify_one();
  }

  // Returns the count, once that has reached `wanted`.
  int64_t wait_for(int64_t wanted, int microseconds_awake, bool yields) {
    using Clock = std::chrono::steady_clock;
    const auto deadline = Clock::now() + std::chrono::microseconds(microseconds_awake);
    while (count_ < wanted && Clock::now() < deadline) {
      if (yields) std::this_thread::yield();
    }
    if (count_ < wanted) {
      std::unique_lock<std::mutex> lock(mutex_);
      sleeps_ = true;
      raised_.wait(lock, [&] { return count_ >= wanted; });
      sleeps_ = false;
    }
    return count_;
  }

 private:
  std::atomic<int64_t> count_{0};
  std::atomic<bool> sleeps_{false};
  std::mutex mutex_;
  std::condition_variable raised_;
};

// A thread that leads an OpenMP team, and the call that they are helping with. It is never freed.
struct Crew {
  Signal called, finished;
  std::atomic<int> helpers{0}, free_seats{0};
  int64_t seats_taken = 0;  // in all calls so far
  void* call = nullptr;
  std::vector<Signal*> pool;  // in place of the team; only the leader touches it
};

// Runs `body(state)` on a new thread, and returns `state`. Null if the system has none to spare.
template <class State, class Body>
static State* start_thread(Body body) {
  State* state = nullptr;
  try {
    state = new State;
    std::thread(body, state).detach();
    return state;
  } catch (const std::exception&) {
    delete state;
    return nullptr;
  }
}

static Crew* start_crew(void (*lead)(Crew*)) { return start_thread<Crew>(lead); }

// Has `count` threads of the pool call `help`, and does not wait for them.
static void wake_pool(Crew* crew, int count, int microseconds_awake, void (*help)(Crew*)) {
  auto serve = [=](Signal* called) {
    for (int64_t calls = 0;; help(crew))
      calls = called->wait_for(calls + 1, microseconds_awake, true);
  };
  for (size_t k = 0; k < size_t(count); ++k) {
    Signal* called = k < crew->pool.size() ? crew->pool[k] : start_thread<Signal>(serve);
    if (!called) return;
    if (k == crew->pool.size()) crew->pool.push_back(called);
    called->raise();
  }
}
