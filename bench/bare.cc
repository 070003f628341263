// The bare loops that floor.py times. They use the codec libraries and libcurl, and nothing of
// headrace. Each returns a negative number if it fails.

#include <curl/curl.h>
#include <fcntl.h>
#include <isa-l.h>
#include <libdeflate.h>
#include <lz4.h>
#include <unistd.h>
#include <zstd.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <ctime>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace {

using Buffer = std::vector<char>;
// Reads, writes and copies go through this many bytes at a time, which stay in the CPU's cache.
constexpr long kStep = 256 << 10;

struct Call {
  char* in;
  long size;
  char* out;
  long capacity;
  int level;

  unsigned char* unsigned_in() const { return reinterpret_cast<unsigned char*>(in); }
  unsigned char* unsigned_out() const { return reinterpret_cast<unsigned char*>(out); }
};

long zstd_result(std::size_t size) { return ZSTD_isError(size) ? -1 : static_cast<long>(size); }

// Each returns the size of its output, and keeps its context from one call to the next.
const std::map<std::string, std::function<long(const Call&)>> kCodecs = {
    {"lz4 decode",
     [](const Call& c) { return LZ4_decompress_safe(c.in, c.out, c.size, c.capacity); }},
    {"lz4 encode",
     [](const Call& c) { return LZ4_compress_fast(c.in, c.out, c.size, c.capacity, c.level); }},
    {"zstd decode",
     [context = ZSTD_createDCtx()](const Call& c) {
       return zstd_result(ZSTD_decompressDCtx(context, c.out, c.capacity, c.in, c.size));
     }},
    {"zstd encode",
     [context = ZSTD_createCCtx()](const Call& c) {
       return zstd_result(ZSTD_compressCCtx(context, c.out, c.capacity, c.in, c.size, c.level));
     }},
    {"zstd-min-match encode",
     [context = ZSTD_createCCtx()](const Call& c) {
       ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, c.level);
       ZSTD_CCtx_setParameter(context, ZSTD_c_minMatch, 5);
       return zstd_result(ZSTD_compress2(context, c.out, c.capacity, c.in, c.size));
     }},
    {"libdeflate decode",
     [context = libdeflate_alloc_decompressor()](const Call& c) {
       const auto decode =
           c.in[0] == 0x1f ? libdeflate_gzip_decompress : libdeflate_zlib_decompress;
       std::size_t size = 0;
       return decode(context, c.in, c.size, c.out, c.capacity, &size) ? -1L : long(size);
     }},
    {"libdeflate encode",
     [contexts = std::map<int, libdeflate_compressor*>()](const Call& c) mutable {
       auto& context = contexts[c.level];
       if (!context) context = libdeflate_alloc_compressor(c.level);
       return libdeflate_gzip_compress(context, c.in, c.size, c.out, c.capacity);
     }},
    {"isal decode",
     [state = std::make_shared<inflate_state>()](const Call& c) {
       isal_inflate_init(state.get());
       state->crc_flag = c.in[0] == 0x1f ? ISAL_GZIP : ISAL_ZLIB;
       state->next_in = c.unsigned_in();
       state->avail_in = c.size;
       state->next_out = c.unsigned_out();
       state->avail_out = c.capacity;
       return isal_inflate_stateless(state.get()) ? -1L : long(state->total_out);
     }},
    {"isal encode",
     [state = std::make_shared<isal_zstream>(),
      tables = std::vector<unsigned char>(ISAL_DEF_LVL2_DEFAULT)](const Call& c) mutable {
       isal_deflate_stateless_init(state.get());
       state->level = c.level;
       state->level_buf = tables.data();
       state->level_buf_size = tables.size();
       state->gzip_flag = IGZIP_GZIP;
       state->end_of_stream = 1;
       state->next_in = c.unsigned_in();
       state->avail_in = c.size;
       state->next_out = c.unsigned_out();
       state->avail_out = c.capacity;
       return isal_deflate_stateless(state.get()) ? -1L : long(state->total_out);
     }},
    {"crc32c encode",
     [](const Call& c) { return long(crc32_iscsi(c.unsigned_in(), c.size, ~0U)) | 1; }},
};

}  // namespace

// Adds the time of the codec alone to `seconds`. Its input is in the CPU's cache as far as it fits,
// as it would be after a read or a copy.
extern "C" long run_codec(const char* name, long level, const char* in, long size, char* out,
                          long capacity, double* seconds) {
  static Buffer cached;
  cached.assign(in, in + size);
  const auto& codec = kCodecs.at(name);
  const std::clock_t cpu_start = std::clock();
  const auto start = std::chrono::steady_clock::now();
  const long result = codec({cached.data(), size, out, capacity, static_cast<int>(level)});
  const std::chrono::duration<double> wall = std::chrono::steady_clock::now() - start;
  // The wall clock is finer, and the CPU clock leaves out the turns of other processes.
  *seconds += std::min(wall.count(), double(std::clock() - cpu_start + 1) / CLOCKS_PER_SEC);
  return result > 0 ? result : -1;
}

// Goes round each buffer as often as it takes.
extern "C" long copy_values(const char* from, long from_size, char* to, long to_size, long size) {
  for (long done = 0; done < size; done += kStep) {
    std::memcpy(to + done % to_size, from + done % from_size, std::min(kStep, size - done));
  }
  return 0;
}

extern "C" long read_files(long count, const char** paths, const long* offsets, const long* sizes) {
  thread_local Buffer buffer(kStep);
  for (long i = 0; i < count; ++i) {
    const int file = open(paths[i], O_RDONLY);
    for (long done = 0; done < sizes[i]; done += kStep) {
      const long size = std::min(kStep, sizes[i] - done);
      if (pread(file, buffer.data(), size, offsets[i] + done) != size) return -1;
    }
    close(file);
  }
  return 0;
}

// In place, without drafts or renames. `bytes` has kStep of them.
extern "C" long write_files(long count, const char** paths, const long* sizes, const char* bytes,
                            long preallocate) {
  for (long i = 0; i < count; ++i) {
    int file = creat(paths[i], 0644);
    if (file < 0) {
      std::filesystem::create_directories(std::filesystem::path(paths[i]).parent_path());
      file = creat(paths[i], 0644);
    }
    if (preallocate) fallocate(file, 0, 0, sizes[i]);
    for (long done = 0; done < sizes[i]; done += kStep) {
      const long size = std::min(kStep, sizes[i] - done);
      if (write(file, bytes, size) != size) return -1;
    }
    close(file);
  }
  return 0;
}

// Responses are discarded, and a PUT sends `sizes` of arbitrary bytes. `s3_keys` is KEY:SECRET.
// It and `ca_file` may be null.
extern "C" long request(const char* method, long count, const char** urls, const long* sizes,
                        long in_flight, const char* ca_file, const char* s3_keys) {
  const curl_write_callback skip = [](char*, size_t, size_t size, void*) { return size; };
  CURLM* const multi = curl_multi_init();
  curl_slist* const headers = curl_slist_append(
      curl_slist_append(nullptr, "x-amz-content-sha256: UNSIGNED-PAYLOAD"), "Expect:");
  long started = 0, ended = 0, failed = 0;
  const auto start = [&](CURL* easy) {
    if (started == count) return curl_easy_cleanup(easy);
    curl_easy_setopt(easy, CURLOPT_INFILESIZE_LARGE, static_cast<curl_off_t>(sizes[started]));
    curl_easy_setopt(easy, CURLOPT_URL, urls[started++]);
    curl_multi_add_handle(multi, easy);
  };
  curl_multi_setopt(multi, CURLMOPT_MAXCONNECTS, in_flight);
  for (long i = 0; i < in_flight; ++i) {
    CURL* const easy = curl_easy_init();
    curl_easy_setopt(easy, CURLOPT_NOPROXY, "*");
    curl_easy_setopt(easy, CURLOPT_FAILONERROR, 1L);
    curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, kStep);
    curl_easy_setopt(easy, CURLOPT_UPLOAD_BUFFERSIZE, kStep);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, skip);
    curl_easy_setopt(easy, CURLOPT_READFUNCTION, skip);
    if (std::strcmp(method, "HEAD") == 0) curl_easy_setopt(easy, CURLOPT_NOBODY, 1L);
    if (std::strcmp(method, "PUT") == 0) curl_easy_setopt(easy, CURLOPT_UPLOAD, 1L);
    if (ca_file) curl_easy_setopt(easy, CURLOPT_CAINFO, ca_file);
    if (s3_keys) {
      curl_easy_setopt(easy, CURLOPT_AWS_SIGV4, "aws:amz:us-east-1:s3");
      curl_easy_setopt(easy, CURLOPT_USERPWD, s3_keys);
      curl_easy_setopt(easy, CURLOPT_HTTPHEADER, headers);
    }
    start(easy);
  }
  while (ended < count) {
    int unused = 0;
    curl_multi_poll(multi, nullptr, 0, 100, nullptr);
    curl_multi_perform(multi, &unused);
    while (const CURLMsg* const message = curl_multi_info_read(multi, &unused)) {
      CURL* const easy = message->easy_handle;
      failed += message->data.result != CURLE_OK;
      ++ended;
      curl_multi_remove_handle(multi, easy);
      start(easy);
    }
  }
  curl_multi_cleanup(multi);
  curl_slist_free_all(headers);
  return -failed;
}
