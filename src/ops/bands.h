// How the engine writes into one file: as if to an array whose chunks are bands of the job's
// values.
#pragma once

#include <memory>
#include <optional>

#include "engine/chunk_writer.h"
#include "engine/region.h"
#include "format/npy/in_place.h"

namespace headrace {

class Bands {
 public:
  Bands(const Bands&) = delete;
  Bands& operator=(const Bands&) = delete;
  virtual ~Bands();

  // To be written as a new array. It has the axes and the extents of the job.
  const Region& region() const { return *region_; }

 protected:
  // `target` is a region of a .npy file. With `skips_zeros`, a band of zeros may be left out.
  Bands(const Region& target, const SourceFill& source, bool skips_zeros);

  // Called from any thread. `values` fill `box`, in the file's order of axes and bytes.
  virtual void write(const Box& box, Bytes values, Call& call) = 0;
  // Makes all that has been written durable.
  virtual void sync() = 0;

  // Where the job's values are among the file's: the first one's number, and the strides from it.
  std::int64_t first() const { return first_; }
  const Dims& strides() const { return strides_; }

 private:
  class BandStore;

  std::int64_t first_ = 0;
  Dims strides_;
  Metadata metadata_;
  std::unique_ptr<Store> store_;
  std::optional<Region> region_;
};

// A region of a local .npy file that is there already.
class InPlaceBands final : public Bands {
 public:
  // It borrows the target's metadata.
  InPlaceBands(const Region& target, const SourceFill& source);

  void open(Call& call);
  void close();

 private:
  void write(const Box& box, Bytes values, Call& call) override;
  void sync() override;

  const Metadata& file_;
  std::unique_ptr<InPlaceWriter> writer_;
};

}  // namespace headrace
