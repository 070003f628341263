#include "format/hdf5/object_ref.h"

#include <algorithm>
#include <array>
#include <mutex>

#include "base/fail.h"
#include "base/os/os.h"
#include "format/hdf5/plugins.h"
#include "runtime/background_task.h"
#include "runtime/timing.h"
#include "store/net/fork_safety.h"

namespace headrace::hdf5 {
namespace {

// A file that libhdf5 has open. It holds plain identifiers and not Handles, because libhdf5 may
// have shut down by the time that statics are destroyed.
struct OpenedFile {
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
constinit std::array<OpenedFile, 4> open_files;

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

OpenedFile& open_cached(std::uint64_t serial, DriverSession& session) {
  const auto found =
      std::ranges::find(open_files.begin(), open_files.end() - 1, serial, &OpenedFile::serial);
  std::rotate(open_files.begin(), found, found + 1);
  OpenedFile& opened = open_files.front();
  if (opened.serial != serial) {
    opened.close();
    opened = {serial, session.open_file([] { open_files = {}; }).release()};
  }
  return opened;
}

}  // namespace

ObjectRef::ObjectRef(PinnedFile file, std::string name)
    : file_(std::move(file)), name_(std::move(name)), serial_(++last_serial) {
  make_forks_wait();
}

ObjectRef ObjectRef::with_dataset(haddr_t address) const {
  ObjectRef ref = *this;
  ref.dataset_ = address;
  return ref;
}

void ObjectRef::with_library(WorkKind kind, Call& call, Work work) const {
  // The mutex's holder must not run the caller's callbacks: see the invariants in the header.
  if (!call.on_calling_thread() || !(call.options().interrupted || call.options().log)) {
    return run(kind, call, work);
  }
  if (kind == WorkKind::long_running || file_.remote()) {
    BackgroundTask background(job_pool(), call, [&] { run(kind, call, work); });
    if (const std::exception_ptr error = background.wait(call)) std::rethrow_exception(error);
    return;
  }
  Call quiet;
  quiet.timing().exclude_from_process_stats();
  run(kind, quiet, work);
  call.counters().bytes_read += quiet.counters().bytes_read.get();
  call.counters().read_requests += quiet.counters().read_requests.get();
}

void ObjectRef::run(WorkKind kind, Call& call, Work work) const {
  const std::scoped_lock lock(library_mutex);
  call.check();
  DriverSession session(file_, call);
  CallbackGuard outcome;
  std::exception_ptr filter_error;
  // These macros stop libhdf5 from printing errors, and restore its setting afterwards.
  H5E_BEGIN_TRY {
    const herr_t status = outcome.run([&] {
      OpenedFile& opened = open_cached(serial_, session);
      if (dataset_ == HADDR_UNDEF) return work(opened.file, session);
      if (opened.dataset < 0) opened.dataset = open_at(opened.file, dataset_).release();
      work(opened.dataset, session);
    });
    // A failure may leave libhdf5's state for the file inconsistent.
    if (status < 0 || session.failed()) open_files.front().close();
    if (has_registered_plugins()) {
      const hid_t dataset = std::exchange(open_files.front().dataset, -1);
      if (dataset >= 0) H5Idec_ref(dataset);
      filter_error = unregister_plugins();
    }
    H5Eclear2(H5E_DEFAULT);
  }
  H5E_END_TRY;
  session.rethrow();
  try {
    if (filter_error) std::rethrow_exception(filter_error);
    outcome.rethrow();
  } catch (const Error& error) {
    if (kind == WorkKind::decoding || error.kind() == ErrorKind::interrupted) throw;
    const bool too_large = error.kind() == ErrorKind::invalid_argument;
    fail(too_large ? ErrorKind::unsupported : error.kind(), "{}: {}", name_, error.what());
  }
}

}  // namespace headrace::hdf5
