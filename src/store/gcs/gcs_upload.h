#pragma once

#include "store/gcs/gcs_client.h"

namespace headrace::gcs {

// Bucket::put(): one request, or a resumable session. The service checks the object's CRC32C before
// it appears.
bool upload_object(Client& client, const remote::Upload& upload, Call& call);

}  // namespace headrace::gcs
