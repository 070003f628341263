#include "format/hdf5/driver.h"

#include <new>

#include "base/fail.h"
#include "base/input_limits.h"
#include "format/hdf5/global_heap.h"
#include "format/hdf5/library.h"

namespace headrace::hdf5 {
namespace {

// The fixed size of libhdf5's metadata cache, which counts bytes of the file. It is small because a
// node of a chunk index takes ten times its stored size in memory.
constexpr std::size_t kMetadataCacheSize = 192 * kKiB;
// libhdf5 reads this much of a heap collection before it knows the collection's size.
constexpr std::size_t kCollectionFirstReadSize = 4 * kKiB;

// The mutex in object_ref.cc guards these.
DriverSession* current_session = nullptr;
hid_t driver_id = -1;
void (*shutdown_hook)() = nullptr;

struct OpenFile : H5FD_t {
  haddr_t size;
  haddr_t end_of_addresses;
  std::size_t length_size;
};

// Fixes the size of the metadata cache, and turns the chunk cache off.
void bound_caches(hid_t properties) {
  H5AC_cache_config_t cache = {};
  cache.version = H5AC__CURR_CACHE_CONFIG_VERSION;
  checked(H5Pget_mdc_config(properties, &cache));
  cache.set_initial_size = true;
  cache.initial_size = cache.min_size = cache.max_size = kMetadataCacheSize;
  cache.incr_mode = H5C_incr__off;
  cache.flash_incr_mode = H5C_flash_incr__off;
  cache.decr_mode = H5C_decr__off;
  checked(H5Pset_mdc_config(properties, &cache));
  checked(H5Pset_cache(properties, 0, 0, 0, 1));
}

}  // namespace

struct Driver {
  static H5FD_class_t describe() {
    H5FD_class_t driver = {};
#ifdef H5FD_CLASS_VERSION
    driver.version = H5FD_CLASS_VERSION;
    driver.value = 482;  // From the range that needs no registration.
#endif
    driver.name = "headrace";
    driver.maxaddr = INT64_MAX;
    driver.fc_degree = H5F_CLOSE_WEAK;
    driver.terminate = [] {
      driver_id = -1;
      shutdown_hook();
      return 0;
    };
    driver.open = [](const char*, unsigned, hid_t, haddr_t) -> H5FD_t* {
      // Any other opening would follow a link out of the file.
      if (current_session == nullptr || !current_session->opening_) return nullptr;
      return new (std::nothrow) OpenFile{{}, current_session->file_.size(), 0, 8};
    };
    driver.close = [](H5FD_t* file) {
      delete static_cast<OpenFile*>(file);
      return 0;
    };
    driver.get_handle = [](H5FD_t* file, hid_t, void** handle) {
      *handle = static_cast<OpenFile*>(file);
      return 0;
    };
    driver.get_eof = [](const H5FD_t* file, H5FD_mem_t) {
      return static_cast<const OpenFile*>(file)->size;
    };
    driver.get_eoa = [](const H5FD_t* file, H5FD_mem_t) {
      return static_cast<const OpenFile*>(file)->end_of_addresses;
    };
    driver.set_eoa = [](H5FD_t* file, H5FD_mem_t, haddr_t end) {
      static_cast<OpenFile*>(file)->end_of_addresses = end;
      return 0;
    };
    driver.read = [](H5FD_t* file, H5FD_mem_t type, hid_t, haddr_t offset, std::size_t size,
                     void* to) {
      if (current_session == nullptr) return -1;
      const std::size_t length_size = static_cast<OpenFile*>(file)->length_size;
      return current_session->reads_.run(
          [&] { current_session->read(type, {offset, size}, length_size, to); });
    };
    driver.write = [](H5FD_t*, H5FD_mem_t, hid_t, haddr_t, std::size_t, const void*) { return -1; };
    return driver;
  }
};

DriverSession::DriverSession(const PinnedFile& file, Call& call) : file_(file), call_(call) {
  current_session = this;
}

DriverSession::~DriverSession() { current_session = nullptr; }

Handle DriverSession::open_file(void (*on_shutdown)()) {
  shutdown_hook = on_shutdown;
  if (driver_id < 0) {
    register_heap_id_conversion();
    const H5FD_class_t driver = Driver::describe();
    driver_id = checked(H5FDregister(&driver));
  }
  const Handle properties(H5Pcreate(H5P_FILE_ACCESS));
  checked(H5Pset_driver(properties, driver_id, nullptr));
  bound_caches(properties);
  opening_ = true;
  const hid_t id = H5Fopen("/headrace", H5F_ACC_RDONLY, properties);
  opening_ = false;
  Handle file(id);
  void* ours = nullptr;
  checked(H5Fget_vfd_handle(file, H5P_DEFAULT, &ours));
  static_cast<OpenFile*>(ours)->length_size = addressing_of(file).length_size;
  return file;
}

std::optional<ByteRange> DriverSession::intercept(FunctionRef<void()> read) {
  intercepted_.reset();
  intercepting_ = true;
  read();
  intercepting_ = false;
  return intercepted_;
}

void DriverSession::read(H5FD_mem_t type, ByteRange range, std::size_t length_size, void* to) {
  if (intercepting_ && type == H5FD_MEM_DRAW) {
    intercepted_ = range;
    return;
  }
  if (type != H5FD_MEM_DRAW && range.size > kMaxMetadataSize) {
    fail(ErrorKind::unsupported,
         "{}: has a piece of metadata larger than the {} MiB that are supported", file_.name(),
         kMaxMetadataSize / kMiB);
  }
  const std::uint64_t into = range.offset - preloaded_at_;
  if (into < preloaded_.size() && range.size <= preloaded_.size() - into) {
    std::memcpy(to, &preloaded_[into], range.size);
    return;
  }
  if (!reader_) reader_.emplace(file_, call_);
  const MutableBytes bytes = {static_cast<std::byte*>(to), range.size};
  reader_->read(range.offset, bytes, call_);
  if (range.size == kCollectionFirstReadSize &&
      as_text(bytes).starts_with(HeapCollection::kSignature)) {
    check_collection(range.offset, length_size);
  }
}

// Validates a heap collection before libhdf5 sees it, since libhdf5 loops for ever over some
// damaged ones.
void DriverSession::check_collection(std::uint64_t start, std::size_t length_size) {
  try {
    const HeapCollection collection(*reader_, start, length_size, call_);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::damaged) throw;
    rethrow_with_name(file_.name(), error);
  }
}

}  // namespace headrace::hdf5
