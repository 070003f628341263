#pragma once

#include <memory>

#include "store/remote/bucket.h"
#include "store/store.h"

namespace headrace::remote {

// The store behind s3:// and gs://.
std::shared_ptr<Store> make_bucket_store(std::unique_ptr<Bucket> bucket);

}  // namespace headrace::remote
