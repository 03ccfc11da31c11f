// Polling for an interrupt on the calling thread, and telling its workers.

#include "core/threads/interrupt.h"

#include <cfenv>
#include <ctime>
#include <utility>

#include "core/float_environment.h"

namespace poolkit {
namespace {

// A poll from Python may wait 5 ms for the GIL.
constexpr std::chrono::milliseconds kPollInterval(100);

thread_local Interrupt* interrupt_of_thread = nullptr;

// It is read for each tile, and Linux's coarse clock takes a quarter of the precise one's time.
std::chrono::nanoseconds coarse_time() {
#ifdef CLOCK_MONOTONIC_COARSE
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
#else
  return std::chrono::steady_clock::now().time_since_epoch();
#endif
}

}  // namespace

Interrupt::Interrupt(Poll poll, void* context)
    : poll_(poll),
      context_(context),
      outer_(std::exchange(interrupt_of_thread, this)),
      owner_(&interrupt_of_thread) {}

Interrupt::~Interrupt() { interrupt_of_thread = outer_; }

bool Interrupt::is_stopped() const {
  const Interrupt* level = this;
  while (level != nullptr && !level->stopped_) level = level->outer_;
  return level != nullptr;
}

bool Interrupt::polls_on_this_thread() const {
  return poll_ != nullptr && !stopped_ && owner_ == &interrupt_of_thread;
}

void Interrupt::poll_if_due() {
  // A call of one tile checks only once, and so never reads the clock.
  if (std::exchange(is_first_check_, false)) return;
  const std::chrono::nanoseconds now = coarse_time();
  if (next_poll_.count() == 0) next_poll_ = now + kPollInterval;
  if (now < next_poll_) return;
  // What the poll calls is no part of this call. Nor may it touch the floating-point flags, in
  // which kernels keep track of NaNs and overflows.
  const BorrowedInterrupt none(nullptr);
  std::fenv_t environment{};
  std::fegetenv(&environment);
  const BorrowedFloatEnvironment copy(environment);
  if (poll_(context_)) stopped_ = true;
  next_poll_ = coarse_time() + kPollInterval;
}

bool Interrupt::stop_requested() {
  Interrupt* interrupt = interrupt_of_thread;
  if (interrupt == nullptr) return false;
  if (interrupt->polls_on_this_thread()) interrupt->poll_if_due();
  return interrupt->is_stopped();
}

void Interrupt::request_stop() {
  if (interrupt_of_thread != nullptr) interrupt_of_thread->stopped_ = true;
}

void Interrupt::wait(std::condition_variable& changed, std::unique_lock<std::mutex>& lock,
                     const std::function<bool()>& ready) {
  Interrupt* interrupt = interrupt_of_thread;
  while (interrupt != nullptr && interrupt->polls_on_this_thread()) {
    if (changed.wait_for(lock, kPollInterval / 4, ready)) return;
    lock.unlock();
    interrupt->poll_if_due();
    lock.lock();
  }
  changed.wait(lock, ready);
}

Interrupt* current_interrupt() { return interrupt_of_thread; }

BorrowedInterrupt::BorrowedInterrupt(Interrupt* interrupt)
    : own_(std::exchange(interrupt_of_thread, interrupt)) {}

BorrowedInterrupt::~BorrowedInterrupt() { interrupt_of_thread = own_; }

// The message fits in a string's inline storage.
Status check_interrupt() {
  const Interrupt* interrupt = interrupt_of_thread;
  if (interrupt == nullptr || !interrupt->is_stopped()) return {};
  return {StatusCode::callback_error, "interrupted"};
}

}  // namespace poolkit
