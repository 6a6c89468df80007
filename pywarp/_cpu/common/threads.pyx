"""How many threads a call uses, and the one parallel loop.

The caller never waits for a thread that has not begun a task. It works through the tasks itself,
while a crew of helpers takes those that it can get to. The crew's OpenMP team belongs to a thread
of its own, so the team's barrier delays no caller, and a forked child simply starts another.
Without OpenMP, as on macOS, the team is a pool of plain threads.
"""

from cython.parallel cimport prange
from libc.stdint cimport int64_t, uintptr_t
from libc.stdlib cimport free, malloc
from libcpp.atomic cimport atomic

from .machine cimport ceil_div, round_up

import os

from .quota import MOST_THREADS, cgroup_quota


cdef extern from "<fenv.h>" nogil:
    int FE_OVERFLOW
    int fetestexcept(int)
    int feclearexcept(int)

cdef extern from "common/threads.h" nogil:
    int PYWARP_OPENMP
    int omp_get_max_threads()
    int usable_cores()

    cppclass Signal:
        void notify "raise"()
        int64_t wait_for(int64_t wanted, int microseconds_awake, bint yields)

    cppclass Crew:
        Signal called, finished
        atomic[int] helpers, free_seats
        int64_t seats_taken
        void* call

    Crew* start_crew(void (*lead)(Crew*) noexcept nogil)
    void wake_pool(Crew*, int count, int microseconds_awake, void (*help)(Crew*) noexcept nogil)

cdef enum:
    LINE_PAIR = 128  # cache lines come in pairs, which threads must not share
    # Work is counted in rough nanoseconds. Waking a helper costs the caller a few microseconds.
    WORK_PER_THREAD = 6_000
    SCRATCH_BUDGET = 12 * 1024 * 1024  # for all threads together, plus a share of the result
    MOST_CREWS = 16  # further callers at one time work alone
    MOST_RUNS = 65536  # of tasks in a thread's share, so that two counts fit one atomic word
    HELPER_AWAKE = 300  # microseconds, which span the Python code between two calls
    CALLER_AWAKE = 60  # and about two tasks


cdef struct Call:
    Task task
    const void* job
    int64_t count, run_length, runs
    int threads
    char* seats  # each is a thread's share of the runs, then its scratch
    int64_t seat_bytes
    atomic[int]* flags


cdef int chosen = 0, most_threads = MOST_THREADS, quota = cgroup_quota()
# Another limit than OpenMP's first was asked for, as threadpoolctl does.
cdef int unasked = 0 if os.environ.get("OMP_NUM_THREADS") else omp_get_max_threads()
cdef Crew* crews[MOST_CREWS]
cdef atomic[int] busy_crews  # a bit for each


def _forget_crews() -> None:
    """Fork copies no thread."""
    for k in range(MOST_CREWS):
        crews[k] = NULL
    busy_crews.store(0)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_crews)


cdef int most_allowed() noexcept nogil:
    cdef int openmp = omp_get_max_threads()
    if chosen:
        return chosen
    if openmp != unasked:
        return min(openmp, most_threads)
    return min(openmp, usable_cores(), quota)


cdef int threads_for(double work, int64_t scratch, int64_t result_bytes) noexcept nogil:
    """The threads worth waking for `work`, if each needs `scratch` bytes."""
    if work < 2 * WORK_PER_THREAD:
        return 1
    cdef double affordable = (SCRATCH_BUDGET + result_bytes // 16) // max(scratch, 1)
    return <int>max(min(<double>most_allowed(), work / WORK_PER_THREAD, affordable), 1.0)


def for_work(double work, int64_t scratch=0, int64_t result_bytes=0) -> int:
    return threads_for(work, scratch, result_bytes)


def limit() -> int:
    return most_allowed()


def choose(count) -> None:
    global chosen
    chosen = count or 0


def openmp_version() -> int:
    return PYWARP_OPENMP


cdef inline int take_overflow() noexcept nogil:
    """Read and clear this thread's flag, which costs the loops nothing."""
    return OVERFLOWED if fetestexcept(FE_OVERFLOW) and not feclearexcept(FE_OVERFLOW) else 0


cdef inline atomic[int64_t]* share_of(const Call* call, int seat) noexcept nogil:
    """The first run that is left, times 2**32, plus the end of them."""
    return <atomic[int64_t]*>(call.seats + seat * call.seat_bytes)


cdef void work(const Call* call, int seat) noexcept nogil:
    """Neighbouring tasks share rows: go up through this seat's share, then down the others'."""
    cdef char* scratch = call.seats + seat * call.seat_bytes + LINE_PAIR
    cdef atomic[int64_t]* share
    cdef int64_t left, number, index, one_first = <int64_t>1 << 32
    cdef int k
    take_overflow()
    for k in range(call.threads):
        share = share_of(call, (seat + k) % call.threads)
        left = share.load()
        while left >> 32 < left % one_first:
            if not share.compare_exchange_weak(left, left - 1 if k else left + one_first):
                continue
            number = left % one_first - 1 if k else left >> 32
            for index in range(
                number * call.run_length, min((number + 1) * call.run_length, call.count)
            ):
                call.task(call.job, index, scratch)
            left = share.load()
    call.flags.fetch_or(take_overflow())


cdef void take_seat(Crew* crew) noexcept nogil:
    """A helper that comes after the call has ended finds none, and touches nothing."""
    cdef int seat = crew.free_seats.load()
    while seat > 0:
        if crew.free_seats.compare_exchange_weak(seat, seat - 1):
            work(<const Call*>crew.call, seat)
            crew.finished.notify()
            return


cdef void lead(Crew* crew) noexcept nogil:
    cdef int64_t calls = 0
    cdef int helpers, _helper
    with nogil:  # or else each prange would take the GIL, to find out that it is not held
        while True:
            calls = crew.called.wait_for(calls + 1, HELPER_AWAKE, True)
            helpers = crew.helpers.load()
            if not PYWARP_OPENMP:
                wake_pool(crew, helpers - 1, HELPER_AWAKE, take_seat)
                helpers = 1
            for _helper in prange(helpers, num_threads=helpers, schedule="static"):
                take_seat(crew)


cdef int claim_crew(int* threads) noexcept nogil:
    """Returns its number, or -1. Callers at the same time share the threads that are allowed."""
    cdef int k
    for k in range(MOST_CREWS):
        if not busy_crews.fetch_or(1 << k) & 1 << k:
            threads[0] = min(threads[0], most_allowed() // (k + 1)) if k else threads[0]
            if crews[k] == NULL and threads[0] > 1:
                crews[k] = start_crew(lead)
            return k
    return -1


cdef void work_with(Crew* crew, Call* call) noexcept nogil:
    cdef int seat, threads = call.threads
    call.run_length = ceil_div(call.count, <int64_t>threads * MOST_RUNS)
    call.runs = ceil_div(call.count, call.run_length)
    for seat in range(threads):
        share_of(call, seat).store(
            (call.runs * seat // threads << 32) + call.runs * (seat + 1) // threads
        )
    crew.call = call
    crew.helpers.store(threads - 1)
    crew.free_seats.store(threads - 1)
    crew.called.notify()
    work(call, 0)
    crew.seats_taken += threads - 1 - crew.free_seats.exchange(0)
    crew.finished.wait_for(crew.seats_taken, CALLER_AWAKE, False)


cdef int run_tasks(
    Task task, const void* job, int64_t count, int threads, int64_t scratch
) noexcept nogil:
    """Run `count` tasks, and return the flags. Each thread has `scratch` bytes of its own."""
    cdef atomic[int] flags
    cdef int64_t index
    threads = <int>min(<int64_t>threads, count)
    cdef int number = claim_crew(&threads) if threads > 1 else -1
    if number < 0 or crews[number] == NULL or threads < 1:
        threads = 1
    cdef Call call = Call(
        task, job, count, 1, count, threads, NULL, round_up(scratch, LINE_PAIR) + LINE_PAIR, &flags
    )
    cdef char* memory = <char*>malloc(threads * call.seat_bytes + LINE_PAIR)
    flags.store(NO_MEMORY if memory == NULL else 0)
    if memory != NULL:
        call.seats = memory + (-<uintptr_t>memory) % LINE_PAIR
        if threads > 1:
            work_with(crews[number], &call)
        else:
            take_overflow()
            for index in range(count):
                task(job, index, call.seats + LINE_PAIR)
            flags.store(take_overflow())
    if number >= 0:
        busy_crews.fetch_and(~(1 << number))
    free(memory)
    return flags.load()


cdef int run(Task task, const void* job, int64_t count, int threads, int64_t scratch) except -1:
    """As run_tasks, for a caller that holds the GIL."""
    cdef int flags
    with nogil:
        flags = run_tasks(task, job, count, threads, scratch)
    return checked(flags)
