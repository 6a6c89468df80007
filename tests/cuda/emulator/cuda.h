// What CUDA gives a kernel, for a host compiler. scheduler.cpp runs the threads.

#include <math.h>

struct Index {
  unsigned x;
};

extern "C" {
extern Index threadIdx, blockIdx;
extern long emulator_block_serial;
int emulator_barrier(int predicate);
unsigned long long emulator_exchange(unsigned long long bits, int from_lane);
}

#define __global__ static
#define __device__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(threads, blocks)
#define __grid_constant__
// One block runs at a time. compiler.py follows each declaration with POISON_SHARED.
#define __shared__ static
#define POISON_SHARED(name)                                                             \
  static long name##_block = -1;                                                        \
  if (name##_block != emulator_block_serial) __builtin_memset(name, 0xff, sizeof name); \
  name##_block = emulator_block_serial

template <class To, class From>
static inline To with_same_bits(From from) {
  To to = {};
  __builtin_memcpy(&to, &from, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
  return to;
}

static inline void __syncthreads() { emulator_barrier(0); }
static inline int __syncthreads_or(int predicate) { return emulator_barrier(predicate); }
static inline void __syncwarp() { emulator_exchange(0, 0); }

template <class T>
static inline T __shfl_sync(unsigned, T value, int lane) {
  return with_same_bits<T>(emulator_exchange(with_same_bits<unsigned long long>(value), lane));
}

template <class T>
static inline T __shfl_xor_sync(unsigned mask, T value, int step) {
  return __shfl_sync(mask, value, (threadIdx.x % 32) ^ step);
}

template <class T>
static inline T __shfl_up_sync(unsigned mask, T value, int step) {
  const int lane = threadIdx.x % 32;
  return __shfl_sync(mask, value, lane < step ? lane : lane - step);
}

template <class T>
static inline void atomicAdd(T* address, T value) {
  *address += value;
}

template <class T>
static inline void atomicMax(T* address, T value) {
  *address = *address > value ? *address : value;
}

template <class T>
static inline void atomicOr(T* address, T value) {
  *address |= value;
}

template <class T>
static inline T __ldg(const T* address) {
  return *address;
}

static inline unsigned __umulhi(unsigned a, unsigned b) { return 1ull * a * b >> 32; }
static inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return static_cast<unsigned __int128>(a) * b >> 64;
}

static inline double __dadd_rn(double a, double b) { return a + b; }
static inline double __dadd_rd(double a, double b) {
  const double sum = a + b, from_a = sum - b, error = (a - from_a) + (b - (sum - from_a));
  return error < 0 ? nextafter(sum, -INFINITY) : sum;
}
static inline double __dmul_rn(double a, double b) { return a * b; }
static inline float __uint_as_float(unsigned bits) { return with_same_bits<float>(bits); }
static inline unsigned __float_as_uint(float value) { return with_same_bits<unsigned>(value); }
static inline double __longlong_as_double(long long bits) { return with_same_bits<double>(bits); }
static inline long long __double_as_longlong(double x) { return with_same_bits<long long>(x); }

// In place of the inline PTX of elements.cuh.
static inline float to_float(double value) { return float(value); }
static inline double to_double(float value) { return value; }
static inline float half_to_float(unsigned short bits) { return with_same_bits<_Float16>(bits); }
template <class Real>
static inline unsigned short to_half(Real value) {
  return with_same_bits<unsigned short>(_Float16(value));
}

// Takes the arguments off their list one by one, as cuLaunchKernel does.
template <class... Waiting>
struct Unpacker {
  template <class Kernel, class... Ready>
  static void call(Kernel kernel, void**, const Ready&... ready) {
    kernel(ready...);
  }
};

template <class Next, class... Waiting>
struct Unpacker<Next, Waiting...> {
  template <class Kernel, class... Ready>
  static void call(Kernel kernel, void** arguments, const Ready&... ready) {
    Unpacker<Waiting...>::call(kernel, arguments + 1, ready..., *static_cast<Next*>(*arguments));
  }
};

template <class... Parameters>
static void call_with(void (*kernel)(Parameters...), void** arguments) {
  Unpacker<Parameters...>::call(kernel, arguments);
}

template <class... Parameters>
static int size_of_parameter(void (*)(Parameters...), int k) {
  const int sizes[] = {int(sizeof(Parameters))..., 0};
  return sizes[k];
}

#define EXPORT_KERNEL(...)                                                            \
  extern "C" void run_thread(void** arguments) { call_with(__VA_ARGS__, arguments); } \
  extern "C" int parameter_size(int k) { return size_of_parameter(__VA_ARGS__, k); }
