// Copies to .npy files. While a local one runs, a hidden folder beside the file holds its journal
// and, for a new file, the values so far.
#pragma once

#include <memory>
#include <string>

#include "engine/chunk_writer.h"
#include "format/npy/in_place.h"
#include "headrace/location.h"
#include "ops/output.h"

namespace headrace {

// A region of a local .npy file that is there already.
class InPlaceBands final : public BandSink {
 public:
  // It borrows the target's metadata.
  InPlaceBands(const Region& target, const SourceFill& source)
      : BandSink(target, source, false), file_(*target.metadata) {}

  void open(Call& call) {
    writer_ = std::make_unique<InPlaceWriter>(file_, first(), strides(), call);
  }
  void close() { writer_->close(); }

  void write(const Box& box, Bytes values, Call& call) override {
    writer_->write(box, values, call);
  }
  void sync() override { writer_->sync(); }

 private:
  const Metadata& file_;
  std::unique_ptr<InPlaceWriter> writer_;
};

// `target` is a region of the file at `location`: all of it, if the intent is to create it. It
// borrows that.
std::unique_ptr<Output> npy_output(const Location& location, const Region& target,
                                   const SourceFill& source, Intent intent, Call& call);

// That hidden folder, for the file at this local path.
std::shared_ptr<Store> npy_staging(const std::string& path);

}  // namespace headrace
