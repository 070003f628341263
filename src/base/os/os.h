// Every call into the operating system. posix/ and windows/ implement it. Paths are UTF-8. A
// failure throws an Error that names the path and carries the errno value.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "base/function_ref.h"

namespace headrace::os {

// The alignment for File::write_direct(). It is a multiple of both common sector sizes.
inline constexpr std::size_t kDirectIoAlignment = 4 * kKiB;

enum class FileType { regular, folder, other };

struct FileStatus {
  FileType type = FileType::other;
  std::uint64_t size = 0;
  std::int64_t modified_ns = 0;
  // Together, `device` and `number` identify the file for as long as someone holds it open.
  std::uint64_t device = 0;
  std::uint64_t number = 0;

  bool same_file(const FileStatus& other) const {
    return device == other.device && number == other.number;
  }
};

// An open file or folder. Reads and writes are positioned, so threads may share one.
class File {
 public:
  // `update` falls back to reading where writing is forbidden.
  enum class Use { read, update };
  // `refused` usually means that someone else holds the lock, but some file systems refuse every
  // lock with the same error code.
  enum class Lock { taken, refused, unavailable };

  // Empty if nothing is at `path`. A link to nothing is an error, not an absence.
  static std::optional<File> open(const std::string& path, Use use = Use::read);
  // A new file. Empty if its folder is missing.
  static std::optional<File> create(const std::string& path);
  // A file without a name, which vanishes with the process however that ends.
  static File temporary(const std::string& folder);

  File(File&& other) noexcept;
  File& operator=(File&& other) noexcept;
  ~File();

  const std::string& path() const { return path_; }
  FileStatus status() const;
  // Returns less than out.size() only at the end of the file.
  std::size_t read(std::uint64_t offset, MutableBytes out) const;
  // Brings the range into the page cache, and waits for that. It is only a hint, and never fails.
  void read_ahead(ByteRange range) const;
  void write(std::uint64_t offset, Bytes data) const;
  // As write(), but it bypasses the page cache. The offset, the address and the size must be
  // multiples of kDirectIoAlignment. Returns false if the file system does not support it.
  [[nodiscard]] bool write_direct(std::uint64_t offset, Bytes data) const;
  void resize(std::uint64_t size) const;
  // Reserves disk space for the range, where that makes writes to it faster. The file's size stays,
  // and resize() frees what lies beyond it. It is only a hint, and never fails.
  void preallocate(ByteRange range) const;
  // Reports the write errors that some file systems hold back until now.
  void close();

  void sync() const;
  // Asks the system to start writing dirty pages to disk. It is only a hint, and never fails.
  void start_write_back(ByteRange range) const;
  // Waits for write-back that has been started; this bounds dirty pages but is not durable.
  void await_write_back(ByteRange range) const;
  // Asks the system to evict the range from the page cache; a size of zero means to the end of the
  // file. Pages that are dirty or being written stay, so sync or await their write-back first. So
  // do pages that the range covers only in part, and a page may have 2 MiB. It is only a hint, and
  // never fails.
  void drop_cached(ByteRange range) const;

  // Takes the system's advisory lock, which excludes every other File until this one is closed. The
  // file must be open for writing. For mutual exclusion use FileLock, which also works where this
  // lock does not.
  Lock try_lock();

 private:
  static constexpr std::intptr_t kNoHandle = -1;

  File(std::intptr_t handle, std::string path) : handle_(handle), path_(std::move(path)) {}
  void unlock();
  void release();

  std::intptr_t handle_;
  std::string path_;
  bool locked_ = false;
};

// Follows links. Empty if nothing is there.
std::optional<FileStatus> status(const std::string& path);
std::string absolute(const std::string& path);
// Absolute, with links resolved as far as the path exists.
std::string canonical(const std::string& path);
// Empty for the root.
std::string parent(std::string_view path);

struct FolderEntry {
  std::string_view name;
  bool is_link = false;
  // Of the link's target, if any. Without `with_status` only the type is set.
  FileStatus status;
};
// Visits the entries in no particular order, until `visit` returns false. A missing folder counts
// as empty.
void list_folder(const std::string& path, bool with_status,
                 FunctionRef<bool(const FolderEntry&)> visit);

// Makes all missing parents too. With `owner_only`, other users cannot enter a new last folder,
// except on Windows, where it inherits its parent's permissions.
void make_folders(const std::string& path, bool owner_only = false);
void remove_file(const std::string& path);    // Absence is fine.
void remove_folder(const std::string& path);  // Does nothing unless it is there and empty.

// `no_folder`: the folder of `to` is missing. `unsupported`: `replace` is false, and the file
// system has no atomic way to refuse an existing target.
enum class Renamed { done, target_exists, no_folder, unsupported };
Renamed rename(const std::string& from, const std::string& to, bool replace);

// Makes everything on the file system that holds `path` durable in one step. False where that
// cannot be relied on, or would not report write errors; sync each file then.
bool sync_file_system(const std::string& path);

struct FileSystem {
  std::uint64_t free_bytes = 0;
  bool in_memory = false;
  bool networked = false;
};
// The file system of `path`, or of its nearest parent that exists.
FileSystem file_system(const std::string& path);
bool can_write_in(const std::string& folder);
// False only if permission is lacking.
bool can_list(const std::string& folder);

// Zeroed pages that are not resident until touched.
std::byte* map_memory(std::size_t size);
void unmap_memory(std::byte* memory, std::size_t size);

// What the machine, the container and the affinity mask allow.
std::uint64_t usable_memory();
int usable_cores();
std::size_t open_file_limit();
std::uint64_t file_size_limit();
std::uint64_t resident_memory();
std::uint64_t peak_resident_memory();

std::optional<std::string> environment(const char* name);
// Differs after every start of the machine. Empty if unknown.
std::string boot_id();
// Two processes with the same lock domain are sure to see each other's File::try_lock().
std::string lock_domain();
// Names this process for process_state(). One word, or empty if the system cannot name it.
std::string process_name();
// The state of a process on another machine or in another container is `unknown`.
enum class ProcessState { running, ended, unknown };
ProcessState process_state(std::string_view name);
// Unpredictable, also across a fork.
std::uint64_t random_number();
// `before` runs ahead of every fork; then `in_parent` and `in_child`. Any may be null.
void at_fork(void (*before)(), void (*in_parent)(), void (*in_child)());

// For the command line, which owns its process: survive SIGXFSZ and SIGPIPE, raise the limit on
// open files, and make malloc return what is freed.
void prepare_process();
// Makes Ctrl-C and SIGTERM set a flag for interrupt_caught(). If the process is still running after
// a short grace period, it exits with `exit_status`, which is as safe as any kill.
void catch_interrupts(int exit_status);
bool interrupt_caught();
// For a command that must save its buffered data: only a second interrupt starts the grace period.
void survive_first_interrupt();
// Reads what stdin has, after waiting a few milliseconds at most. Returns zero if nothing came, and
// no value at the end of the input.
std::optional<std::size_t> read_input(MutableBytes out);
bool input_is_terminal();
// The width of the terminal on stderr, or nothing if stderr is no terminal.
std::optional<int> terminal_width();

// Empty if the user has none.
std::string home_folder();
// Keeps a socket that a library opened from being inherited by the programs that we run.
void set_close_on_exec(std::intptr_t socket);

struct ProgramResult {
  int exit_status = 0;  // 128 plus the number of the signal, if one ended it.
  std::string output;   // Its stdout, up to the limit. It shares our stderr, and has no stdin.
};
// Runs a program from PATH, without a shell. `poll` is called every few milliseconds; if it throws,
// the program is killed.
ProgramResult run_program(const std::vector<std::string>& words, std::size_t output_limit,
                          FunctionRef<void()> poll);

}  // namespace headrace::os
