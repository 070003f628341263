// Writing objects to S3 and to compatible servers.
//
// Invariants of a multipart upload:
// - The object appears only with the last request, CompleteMultipartUpload, which carries the
//   condition. An upload that does not complete is aborted, since its parts would be billed.
// - A killed process cannot abort its uploads, and S3 cannot say who started one. So while an
//   upload runs, a small object in the job's staging folder records its ID and key. A later run
//   that erases that folder aborts the recorded uploads, and leaves those of other jobs alone.
// - The record is removed after the upload, unless the server could not be reached to abort it.
// - If someone else aborts the upload, or a concurrent write invalidates it, it starts again, a few
//   times at most.
#pragma once

#include <string>

#include "store/s3/s3_client.h"

namespace headrace::s3 {

// Bucket::put(): one request, or a multipart upload for an object that is large or reuses a prefix.
bool upload_object(Client& client, const remote::Upload& upload, Call& call);

// Finds out whether the server enforces conditions, by trying right and wrong ones on an empty
// object in `folder`. Removes that object afterwards.
WriteSafety probe_conditions(Client& client, std::string_view folder, Call& call);

// If `key` is the record of a multipart upload, aborts that upload.
void abort_recorded_upload(Client& client, const std::string& key, Call& call);

}  // namespace headrace::s3
