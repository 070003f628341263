#pragma once

#include <memory>
#include <optional>

#include "format/open_node.h"
#include "headrace/copy.h"
#include "ops/comparison.h"
#include "ops/output.h"

namespace headrace {

// One copy. Making it checks and plans everything, and writes nothing.
class CopyJob {
 public:
  // It borrows its arguments. Without an offset, `found` has no metadata.
  CopyJob(const CopySource& source, const Location& destination, Node found,
          const CopyOptions& options, Call& call);
  CopyJob(const CopyJob&) = delete;
  CopyJob& operator=(const CopyJob&) = delete;

  Plan plan() const;
  Stats run();

 private:
  void from_array(const Array& array);
  void from_memory(const View& whole);
  // Sets metadata_ and target_. `make` gives a new array's metadata.
  void choose_target(const DataType& type, const Shape& shape, FunctionRef<Metadata(Format)> make);

  void check_result(const Metadata& written);

  const Location& location_;
  const Node existing_;
  Store& store_;
  const CopyOptions& options_;
  Call& call_;
  Ration ration_;
  Intent intent_;
  Metadata metadata_;
  // These refer to one another, and to the above.
  std::unique_ptr<Selected> target_;
  std::unique_ptr<Origin> origin_;
  std::unique_ptr<Output> output_;
  std::unique_ptr<Transfer> transfer_;  // Null if there are no values.
  std::unique_ptr<Comparison> comparison_;
};

}  // namespace headrace
