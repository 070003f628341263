// How the engine writes to a file that holds an array's values back to back, as a .npy file does.
#pragma once

#include "engine/array_region.h"
#include "engine/target/write_target.h"
#include "format/chunk_sink.h"

namespace headrace {

// Takes a job's values in bands: boxes that span the job along the file's fastest axes.
//
// The engine plans and fills tiles as for a new, uncompressed array whose chunks are those bands.
// But a finished band gets no key, draft or commit: it goes straight to write(). The journal
// numbers bands as it does objects, and with sync on, lists one only after the next sync().
class BandSink {
 public:
  BandSink(const BandSink&) = delete;
  BandSink& operator=(const BandSink&) = delete;
  virtual ~BandSink() = default;

  // The whole array of bands, which has the job's axes and extents. Its store only gives it a name.
  const ArrayRegion& region() const { return region_; }

  // Thread-safe. `values` fill `box`, in the file's axis order and byte order.
  virtual void write(const Box& box, Bytes values, Call& call) = 0;
  // Makes all that has been written durable.
  virtual void sync() = 0;

 protected:
  // `target` is the job's region of the file. With `skips_zeros`, a band of zeros may be left out.
  BandSink(const ArrayRegion& target, const SourceFillValue& source, bool skips_zeros);

  // Where the job's values lie in the file, counted in values: the first one, and the strides.
  std::int64_t first() const { return first_; }
  const Dims& strides() const { return strides_; }

 private:
  const std::int64_t first_;
  const Dims strides_;
  const Metadata metadata_;
  const ArrayRegion region_;
};

// Passes the one chunk of a band on to its sink.
class BandWriter final : public ChunkSink {
 public:
  BandWriter(BandSink& sink, std::int64_t band, Call& call)
      : sink_(sink), band_(band), call_(call) {}

  void add(std::span<const Chunk> chunks, Bytes encoded) override;
  // How many bytes went to the sink.
  std::uint64_t size() const { return size_; }

 private:
  BandSink& sink_;
  const std::int64_t band_;
  Call& call_;
  std::uint64_t size_ = 0;
};

}  // namespace headrace
