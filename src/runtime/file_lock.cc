#include "runtime/file_lock.h"

#include <array>
#include <cerrno>
#include <map>
#include <mutex>
#include <thread>
#include <utility>

#include "base/fail.h"
#include "base/fingerprint.h"
#include "base/os/os.h"
#include "base/per_process.h"
#include "base/strings.h"
#include "runtime/thread_pool.h"

namespace headrace {
namespace {

constexpr std::string_view kLockSuffix = ".headrace-lock";
constexpr std::string_view kLockFormat = "headrace_lock=1";
// A longer name is replaced by its hash. File systems allow 255 bytes, which must also hold the
// suffixes of the lock file and of the lock on that file.
constexpr std::size_t kMaxLockedNameSize = 200;

// The lease outlasts several missed renewals. It is also the longest that a rerun on another
// machine waits for the lock of a killed process.
constexpr auto kRenewalInterval = std::chrono::seconds(2);
constexpr auto kLease = std::chrono::seconds(20);
// A shorter lease for an empty lock file. Its creator writes the record right after creating it.
constexpr auto kEmptyFileLease = std::chrono::seconds(3);
// The pauses in take_unless_in_use(): before every new attempt, and in addition while it waits for
// a lease. The second is longer, to spare the file server.
constexpr auto kRetryPause = std::chrono::milliseconds(20);
constexpr auto kLeasePollPause = std::chrono::milliseconds(200);

}  // namespace

// The locks that this process holds.
struct HeldLocks {
  const std::string domain = os::lock_domain();
  const std::string process = os::process_name();

  std::mutex mutex;  // Guards all below.
  // Keyed by the path of the lock file. An entry is null while its lock is being taken.
  std::map<std::string, std::shared_ptr<FileLock::State>> states;
  bool renewing = false;
};

namespace {

std::string lock_file_for(const std::string& path) {
  const std::size_t start = path.rfind('/') + 1;
  std::string name = path.substr(start);
  if (name.size() > kMaxLockedNameSize) name = fmt::format("{:016x}", fingerprint(name));
  return fmt::format("{}{}{}{}", path.substr(0, start), name.starts_with('.') ? "" : ".", name,
                     kLockSuffix);
}

// Whether the path still leads to this open file. It opens the path, because that makes a network
// file system ask its server, while a status may come from a cache.
bool is_still_at_its_path(const os::File& file) {
  try {
    const auto now = os::File::open(file.path());
    return now && now->status().same_file(file.status());
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::changed) throw;
    return false;
  }
}

enum class Holder { alive, dead, unknown };

// Decides from the process table, the system's lock and the lease, in that order. The words of the
// record are the format, "locked" or "unlocked", the lock domain and the process name.
Holder holder_state(os::File& file) {
  using Lock = os::File::Lock;
  std::array<std::byte, 512> bytes{};
  const std::string_view text = as_text(Bytes(bytes).first(file.read(0, bytes)));
  const auto words = split(text.substr(0, text.find('\n')), ' ');
  const bool has_record = text.ends_with('\n') && words.size() == 4 && words[0] == kLockFormat;

  const Lock lock = has_record && words[1] == "locked" ? file.try_lock() : Lock::unavailable;
  const auto process = has_record ? os::process_state(words[3]) : os::ProcessState::unknown;
  if (process == os::ProcessState::running) {
    // If we could take its lock although it is running, then either locks do not work here or it
    // has given up the file. The lease decides then.
    if (lock != Lock::taken) return Holder::alive;
  } else if (lock == Lock::taken && !words[2].empty() &&
             words[2] == per_process<HeldLocks>().domain) {
    return Holder::dead;
  }
  if (process == os::ProcessState::ended && lock != Lock::refused) return Holder::dead;

  // A new file shows the server's clock, and whether this file system refuses every lock.
  os::File probe = os::File::temporary(os::parent(file.path()));
  const bool in_use = lock == Lock::refused && probe.try_lock() == Lock::taken;
  if (in_use && process != os::ProcessState::ended) return Holder::alive;
  const std::chrono::nanoseconds age(probe.status().modified_ns - file.status().modified_ns);
  return age > (text.empty() ? kEmptyFileLease : kLease) ? Holder::dead : Holder::unknown;
}

struct LockStatus {
  Holder holder = Holder::dead;  // Also if there is no lock file.
  std::int64_t renewed_ns = 0;
};

// Finds the state of the holder, and removes the lock file if it is abandoned.
LockStatus examine_lock(const std::string& lock_file, bool networked) {
  try {
    auto file = os::File::open(lock_file, os::File::Use::update);
    if (!file) return {};
    const Holder holder = holder_state(*file);
    if (holder != Holder::dead) return {holder, file->status().modified_ns};
    const auto removing = FileLock::try_take(lock_file, networked);
    if (!removing) return {Holder::unknown, file->status().modified_ns};
    if (is_still_at_its_path(*file)) os::remove_file(lock_file);
  } catch (const Error& error) {
    // It has been removed since it was opened.
    if (error.kind() != ErrorKind::changed) throw;
  }
  return {};
}

}  // namespace

struct FileLock::State {
  void write_record() const {
    file.write(0, as_bytes(text));
    if (networked) file.sync();
  }

  os::File file;
  const std::string text;
  const bool networked;
  HeldLocks& locks;
  const Clock::time_point taken = Clock::now();
};

namespace {

// Runs on the job pool until the process holds no lock.
void renew_leases(HeldLocks& locks) {
  while (true) {
    std::this_thread::sleep_for(kRenewalInterval);
    std::unique_lock lock(locks.mutex);
    locks.renewing = !locks.states.empty();
    if (!locks.renewing) return;
    const auto states = locks.states;
    lock.unlock();
    for (const auto& [path, state] : states) {
      try {
        if (state) state->write_record();
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch): still_held() tells the holder.
      }
    }
  }
}

// Empty if the file exists already.
std::optional<os::File> create_lock_file(const std::string& path) {
  try {
    if (auto file = os::File::create(path)) return file;
    os::make_folders(os::parent(path));
    return os::File::create(path);
  } catch (const Error& error) {
    if (error.system_code() != EEXIST) throw;
    return std::nullopt;
  }
}

}  // namespace

std::optional<FileLock> FileLock::try_create(const std::string& lock_file, bool networked) {
  auto& locks = per_process<HeldLocks>();
  std::unique_lock guard(locks.mutex);
  const auto [entry, is_new] = locks.states.try_emplace(lock_file);
  if (!is_new) return std::nullopt;
  guard.unlock();

  std::optional<os::File> file;
  try {
    file = create_lock_file(lock_file);
    if (!file && examine_lock(lock_file, networked).holder == Holder::dead)
      file = create_lock_file(lock_file);
  } catch (...) {
    guard.lock();
    locks.states.erase(entry);
    throw;
  }
  if (!file) {
    guard.lock();
    locks.states.erase(entry);
    return std::nullopt;
  }
  const bool locked = file->try_lock() == os::File::Lock::taken;
  FileLock lock(std::make_shared<State>(
      State{std::move(*file),
            fmt::format("{} {} {} {}\n", kLockFormat, locked ? "locked" : "unlocked", locks.domain,
                        locks.process),
            networked, locks}));
  lock.state_->write_record();
  const std::scoped_lock again(locks.mutex);
  entry->second = lock.state_;
  if (!locks.renewing) {
    try {
      job_pool().submit([&locks] { renew_leases(locks); });
      locks.renewing = true;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): still_held() tells the holder.
    }
  }
  return lock;
}

std::optional<FileLock> FileLock::try_take(const std::string& path, bool networked) {
  return try_create(lock_file_for(path), networked);
}

std::optional<FileLock> FileLock::take_unless_in_use(const std::string& path, bool networked,
                                                     Call& call) {
  const std::string lock_file = lock_file_for(path);
  for (std::optional<std::int64_t> first_renewal;; call.sleep(kRetryPause)) {
    if (auto lock = try_create(lock_file, networked)) return lock;
    const LockStatus found = examine_lock(lock_file, networked);
    if (found.holder == Holder::dead) continue;
    if (found.holder == Holder::alive ||
        found.renewed_ns != first_renewal.value_or(found.renewed_ns))
      return std::nullopt;
    first_renewal = found.renewed_ns;
    call.sleep(kLeasePollPause);
  }
}

bool FileLock::exists(const std::string& path) {
  return os::status(lock_file_for(path)).has_value();
}

bool FileLock::is_lock_file(std::string_view name) {
  return name.starts_with('.') && name.ends_with(kLockSuffix);
}

void FileLock::remove_if_abandoned(const std::string& lock_file, bool networked) {
  examine_lock(lock_file, networked);
}

FileLock& FileLock::operator=(FileLock&& other) noexcept {
  const FileLock old(std::exchange(state_, std::move(other.state_)));
  return *this;
}

FileLock::~FileLock() {
  // In a forked child, the lock is still its parent's.
  if (!state_ || &state_->locks != &per_process<HeldLocks>()) return;
  try {
    // It is removed before it is closed, or others would see it as abandoned.
    if (still_held()) os::remove_file(state_->file.path());
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the next to want it removes it.
  }
  const std::scoped_lock lock(state_->locks.mutex);
  state_->locks.states.erase(state_->file.path());
}

bool FileLock::still_held() const {
  // No lease can have expired on a lock that is this young, which saves opening the file.
  return Clock::now() - state_->taken < kEmptyFileLease / 2 || is_still_at_its_path(state_->file);
}

}  // namespace headrace
