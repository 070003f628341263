#pragma once

#include <string>

#include "store/s3/s3_client.h"

namespace headrace::s3 {

// Bucket::put(): one request, or a multipart upload that is aborted unless it completes.
//
// While a multipart upload runs, a small object in the job's staging folder names it. S3 cannot say
// who started an upload, so that note is how a later run finds those of a killed one, and leaves
// other jobs' alone.
bool upload_object(Client& client, const remote::Upload& upload, Call& call);

// Tries right and wrong conditions on an empty object in `folder`, and removes that again.
WriteSafety probe_conditions(Client& client, std::string_view folder, Call& call);

// Aborts the upload that `key` names, if it is such a note.
void abort_if_upload_note(Client& client, const std::string& key, Call& call);

}  // namespace headrace::s3
