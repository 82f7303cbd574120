#include "deputy.h"

#include <memory>
#include <system_error>
#include <thread>
#include <utility>

#include "interpreter.h"

namespace foothill::python {

Deputy* Deputy::IfFree() {
  if (!IsMainThread()) return nullptr;
  static Deputy* deputy = nullptr;
  // The thread does not survive a fork.
  if (deputy == nullptr || deputy->process_ != getpid()) {
    auto hired = std::make_unique<Deputy>();
    try {
      std::thread(&Deputy::Serve, hired.get()).detach();
    } catch (const std::system_error&) {
      return nullptr;
    }
    deputy = hired.release();
  }
  return deputy->busy_ ? nullptr : deputy;
}

void Deputy::Run(std::packaged_task<void()> job, FunctionRef<void(const std::future<void>&)> meanwhile) {
  std::future<void> result = job.get_future();
  {
    const std::scoped_lock lock(mutex_);
    job_ = std::move(job);
  }
  posted_.notify_one();
  busy_ = true;
  std::exception_ptr failure;
  try {
    meanwhile(result);
  } catch (...) {
    failure = std::current_exception();
  }
  result.wait();
  busy_ = false;
  if (failure) std::rethrow_exception(failure);
  result.get();
}

void Deputy::Serve() {
  while (true) {
    std::unique_lock lock(mutex_);
    posted_.wait(lock, [this] { return job_.valid(); });
    std::packaged_task<void()> job = std::move(job_);
    lock.unlock();
    job();
  }
}

}  // namespace foothill::python
