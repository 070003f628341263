#include "format/hdf5/object_ref.h"

#include <algorithm>
#include <array>
#include <mutex>

#include "base/fail.h"
#include "base/os/os.h"
#include "runtime/background_task.h"
#include "runtime/timing.h"
#include "store/net/fork_safety.h"

namespace headrace::hdf5 {
namespace {

// A file that libhdf5 has open. It holds plain identifiers and not Handles, because libhdf5 may
// have shut down by the time that statics are destroyed.
struct Opened {
  std::uint64_t serial = 0;
  hid_t file = -1;
  hid_t dataset = -1;

  void close() {
    for (const hid_t id : {dataset, file}) {
      if (id >= 0) H5Idec_ref(id);
    }
    *this = {};
  }
};

constinit std::atomic<std::uint64_t> last_serial = 0;

// Guards every use of libhdf5, and `open_files`.
std::mutex library_mutex;
// The most recently used first. Each open file has a metadata cache, so the length trades memory
// against reopening.
constinit std::array<Opened, 4> recent;

// Makes a fork wait until no thread is in libhdf5, so that the child finds it in a consistent
// state.
void make_forks_wait() {
  static constinit std::atomic<bool> done = false;
  if (done || done.exchange(true)) return;
  // A thread in libhdf5 may need the network to finish, so a fork must take our mutex before it
  // pauses the network. Fork handlers run in reverse order of registration, so this registers the
  // network's handler before ours.
  {
    const net::NoFork first;
  }
  const auto unlock = [] { library_mutex.unlock(); };
  os::at_fork([] { library_mutex.lock(); }, unlock, unlock);
}

Opened& open_recent(std::uint64_t serial, Access& access) {
  const auto found = std::ranges::find(recent.begin(), recent.end() - 1, serial, &Opened::serial);
  std::rotate(recent.begin(), found, found + 1);
  Opened& opened = recent.front();
  if (opened.serial != serial) {
    opened.close();
    opened = {serial, access.open_file([] { recent = {}; }).release()};
  }
  return opened;
}

}  // namespace

Source::Source(PinnedFile file, std::string name)
    : file_(std::move(file)), name_(std::move(name)), serial_(++last_serial) {
  make_forks_wait();
}

Source Source::with_dataset(haddr_t address) const {
  Source source = *this;
  source.dataset_ = address;
  return source;
}

void Source::use(Task task, Call& call, Work work) const {
  // The mutex's holder must not run the caller's callbacks: see the invariants in the header.
  if (!call.on_calling_thread() || !(call.options().interrupted || call.options().log)) {
    return run(task, call, work);
  }
  if (task == Task::lengthy || file_.remote()) {
    BackgroundTask background(job_pool(), call, [&] { run(task, call, work); });
    if (const std::exception_ptr error = background.wait(call)) std::rethrow_exception(error);
    return;
  }
  Call quiet;
  quiet.timing().leave_uncounted();
  run(task, quiet, work);
  call.counters().bytes_read += quiet.counters().bytes_read.get();
  call.counters().read_requests += quiet.counters().read_requests.get();
}

void Source::run(Task task, Call& call, Work work) const {
  const std::scoped_lock lock(library_mutex);
  call.check();
  Access access(file_, call);
  Callback outcome;
  // These macros stop libhdf5 from printing errors, and restore its setting afterwards.
  H5E_BEGIN_TRY {
    const herr_t status = outcome.run([&] {
      Opened& opened = open_recent(serial_, access);
      if (dataset_ == HADDR_UNDEF) return work(opened.file, access);
      if (opened.dataset < 0) opened.dataset = open_at(opened.file, dataset_).release();
      work(opened.dataset, access);
    });
    // A failure may leave libhdf5's state for the file inconsistent.
    if (status < 0 || access.failed()) recent.front().close();
    H5Eclear2(H5E_DEFAULT);
  }
  H5E_END_TRY;
  access.rethrow();
  try {
    outcome.rethrow();
  } catch (const Error& error) {
    if (task == Task::decoding || error.kind() == ErrorKind::interrupted) throw;
    const bool too_large = error.kind() == ErrorKind::invalid_argument;
    fail(too_large ? ErrorKind::unsupported : error.kind(), "{}: {}", name_, error.what());
  }
}

}  // namespace headrace::hdf5
