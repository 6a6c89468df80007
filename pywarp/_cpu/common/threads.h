// What threads.pyx needs of C++ and of OpenMP. It also builds without OpenMP.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <system_error>
#include <thread>

#ifdef _OPENMP
#include <omp.h>
#define PYWARP_OPENMP _OPENMP
#else
#define PYWARP_OPENMP 0
static int omp_get_max_threads() { return 1; }
static int omp_get_num_procs() { return 1; }
#endif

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
};

// Null if the system has no thread to spare.
static Crew* start_crew(void (*lead)(Crew*)) {
  Crew* crew = nullptr;
  try {
    crew = new Crew;
    std::thread(lead, crew).detach();
    return crew;
  } catch (const std::exception&) {
    delete crew;
    return nullptr;
  }
}
