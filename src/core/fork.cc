// A table of striped mutexes, all of which are held across a `fork`.

#include "core/fork.h"

#ifndef _WIN32
#include <pthread.h>
#endif

#include <cstdint>

#include "core/memory.h"

namespace poolkit {
namespace {

struct alignas(kCacheLine) Stripe {
  std::mutex mutex;
};

// The count is prime, so that aligned addresses spread over all the stripes.
constinit std::array<Stripe, 31> stripes;
constinit std::atomic<unsigned> depth{0};

#ifndef _WIN32
void lock_all() {
  for (Stripe& stripe : stripes) stripe.mutex.lock();
}

void unlock_all() {
  for (Stripe& stripe : stripes) stripe.mutex.unlock();
}

// This runs at load time, because a fork could interrupt a lazy registration.
[[gnu::constructor]] void register_handlers() {
  pthread_atfork(lock_all, unlock_all, [] {
    ++depth;
    unlock_all();
  });
}
#endif

}  // namespace

unsigned fork_depth() { return depth; }

std::mutex& fork_safe_mutex(const void* owner) {
  return stripes[reinterpret_cast<uintptr_t>(owner) % stripes.size()].mutex;
}

}  // namespace poolkit
