// The details file: a JSON object that gives each array's shape, chunks and shards.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "copy/spec/copy_spec.h"
#include "format/blocking.h"
#include "headrace/location.h"

namespace headrace {

class Details {
 public:
  // Reads `file`, whose keys are for the arrays below `source`.
  Details(const Location& file, Location source, Call& call);

  const std::string& name() const { return name_; }
  // Null if the file says nothing of the array at `path`.
  const Blocks* find(const std::string& path);
  // Once all arrays have been looked for: refuses a file that is for another dataset, and warns of
  // entries that were not used and of arrays that had none.
  void check_use(const Call& call) const;

 private:
  struct Listed {
    std::string key;  // As the file spells it.
    Blocks blocks;
    bool used = false;
  };

  Location source_;
  std::string name_;
  std::map<std::string, Listed> entries_;  // By tidy_path() of the key.
  std::vector<std::string> missing_;
};

// `arrays` are made from those below `source`.
void write_details(const std::vector<NewArray>& arrays, const Location& source,
                   const Location& file, bool overwrite, Call& call);

}  // namespace headrace
