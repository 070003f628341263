#include <filesystem>

#include "support/arrays.h"
#include "support/temporary_folder.h"
#include "support/throws.h"

namespace headrace {
namespace {

namespace fs = std::filesystem;

class Links : public testing::Test {
 protected:
  Links() {
    Array::create(real_, {values_.shape, kUint16, {.chunks = Shape{2, 4}}})
        .write({}, values_.view());
  }

  const TemporaryFolder folder_;
  const std::string real_ = folder_ / "real.zarr";
  const DenseArray values_ = noise({8, 8});
};

TEST_F(Links, KeepOverwriteFromRemovingChunksThatTheSourceLinksTo) {
  const std::string view = folder_ / "view.zarr";
  fs::create_directory(view);
  fs::copy_file(real_ + "/zarr.json", view + "/zarr.json");
  fs::create_directory_symlink("../real.zarr/c", view + "/c");
  EXPECT_THAT([&] { copy(Array::open(view), real_, {.overwrite = true}); },
              FailsWith(ErrorKind::invalid_argument, "overlap"));
  EXPECT_TRUE(read_all(Array::open(view)) == values_);
}

TEST_F(Links, KeepOverwriteFromRemovingTheWayToTheSource) {
  const std::string holder = folder_ / "holder.zarr";
  Array::create(holder, {.shape = {1}});
  fs::create_directory_symlink(real_, holder + "/raw");
  EXPECT_THAT([&] { copy(Array::open(holder + "/raw"), holder, {.overwrite = true}); },
              FailsWith(ErrorKind::invalid_argument, "overlap"));
}

TEST_F(Links, ToNothingAreErrorsAtAnyDepthAndNeverFill) {
  for (const char* key : {"/c/1/1", "/c/1", "/c"}) {
    fs::remove_all(real_ + key);
    fs::create_symlink(folder_ / "unmounted", real_ + key);
    const auto broken = FailsWith(ErrorKind::damaged, std::string(key) + ": is a link");
    EXPECT_THAT([&] { read_all(Array::open(real_)); }, broken);
    EXPECT_THAT([&] { copy(Array::open(real_), folder_ / "copy.zarr", {.overwrite = true}); },
                broken);
  }
}

}  // namespace
}  // namespace headrace
