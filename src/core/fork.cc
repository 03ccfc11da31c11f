#include "core/fork.h"

#include <pthread.h>

#include <cstdint>

#include "core/memory.h"

namespace poolkit {
namespace {

struct alignas(kCacheLine) Stripe {
  std::mutex mutex;
};

// A prime number of them, so that aligned owners spread over all.
constinit std::array<Stripe, 31> stripes;
constinit std::atomic<unsigned> depth{0};

void lock_all() {
  for (Stripe& stripe : stripes) stripe.mutex.lock();
}

void unlock_all() {
  for (Stripe& stripe : stripes) stripe.mutex.unlock();
}

// At load time: a lazy registration could itself be cut in two by a fork.
[[gnu::constructor]] void register_handlers() {
  pthread_atfork(lock_all, unlock_all, [] {
    ++depth;
    unlock_all();
  });
}

}  // namespace

unsigned fork_depth() { return depth; }

std::mutex& fork_safe_mutex(const void* owner) {
  return stripes[reinterpret_cast<uintptr_t>(owner) % stripes.size()].mutex;
}

}  // namespace poolkit
