// The OpenMP runtime's thread count, and surviving fork. Also builds without OpenMP.
#pragma once

static int pywarp_threads_are_unsafe = 0;

#ifdef _OPENMP
#include <omp.h>
#define PYWARP_OPENMP _OPENMP
static int pywarp_max_threads() { return omp_get_max_threads(); }
#else
#define PYWARP_OPENMP 0
static int pywarp_max_threads() { return 1; }
#endif

#if defined(_OPENMP) && !defined(_WIN32)
#include <dlfcn.h>
#include <pthread.h>

// A child of libgomp waits for ever on threads that fork did not copy, so they are ended first.
// LLVM's runtime looks after itself. Which one serves us is known only at run time: another
// package may have loaded its own, perhaps too old to pause.
static int (*pywarp_pause)(int) = 0;
static int pywarp_paused = 0;

static void pywarp_before_fork() {
  const int soft = 1;
  pywarp_paused = pywarp_pause && pywarp_pause(soft) == 0;
}

static void pywarp_in_child() { pywarp_threads_are_unsafe |= !pywarp_paused; }

static void pywarp_guard_fork() {
  if (dlsym(RTLD_DEFAULT, "__kmpc_fork_call")) return;
  pywarp_pause = (int (*)(int))dlsym(RTLD_DEFAULT, "omp_pause_resource_all");
  pthread_atfork(pywarp_before_fork, 0, pywarp_in_child);
}
#else
static void pywarp_guard_fork() {}
#endif
