#include "store/s3/s3_upload.h"

#include <algorithm>

#include "base/fail.h"
#include "base/os/os.h"
#include "store/remote/parallel.h"
#include "store/s3/xml.h"

namespace headrace::s3 {
namespace {

using net::Checksum;
using remote::Upload;

// Smaller parts give more concurrency and cheaper retries, but take more requests. A multipart
// upload has several requests of overhead, so it is not used for just two parts.
constexpr std::uint64_t kPartSize = 16 * kMiB;
constexpr std::uint64_t kMultipartAbove = 2 * kPartSize;
// These two are S3's limits.
constexpr std::uint64_t kMaxParts = 10'000;
constexpr std::uint64_t kMaxPartSize = 5 * kGiB;
// Parts that the server copies do not cross our network, so they can be much larger.
constexpr std::uint64_t kCopiedPartSize = 1 * kGiB;
// Ends the loop if something keeps aborting the upload.
constexpr int kMaxRestarts = 4;
constexpr std::string_view kUploadRecordSuffix = ".s3-upload";
constexpr const char* kCrc32cHeader = "x-amz-checksum-crc32c";

enum class Outcome {
  written,
  lost_race,          // The condition does not hold.
  start_again,        // The upload was aborted or invalidated by someone else.
  condition_refused,  // The server does not implement this kind of condition.
};

void add_write_id(net::Request& request, const Upload& upload) {
  request.headers.emplace_back(fmt::format("x-amz-meta-{}", remote::kWriteIdName), upload.write_id);
}

void add_condition(net::Request& request, const Upload& upload) {
  if (!upload.condition) return;
  if (upload.condition->empty()) {
    request.headers.emplace_back("if-none-match", "*");
  } else {
    request.headers.emplace_back("if-match", *upload.condition);
  }
}

// Returns the checksum.
std::string add_body(net::Request& request, const Spool& spool, ByteRange range, Checksum kind,
                     Call& call) {
  request.body = {.spool = &spool, .range = range};
  std::string sum = net::checksum_of(spool, kind, range, call);
  request.headers.emplace_back(kind == Checksum::md5 ? "content-md5" : kCrc32cHeader, sum);
  return sum;
}

// Interprets the response to the request that makes the object appear. Throws for any other
// failure.
Outcome outcome_of(Client& client, const Upload& upload, const net::Response& response,
                   Call& call) {
  if (response.ok()) return Outcome::written;
  const bool lost = upload.condition && (response.status == 412 || client.no_such_key(response) ||
                                         response.code == "PreconditionFailed");
  const bool invalidated = response.code == "NoSuchUpload" || response.status == 409 ||
                           response.code == "ConditionalRequestConflict";
  if (upload.condition && (response.status == 501 || response.code == "NotImplemented"))
    return Outcome::condition_refused;
  if (!lost && !invalidated) client.fail_with(response, "write", upload.key);
  if (response.repeated && client.was_stored(upload, call)) return Outcome::written;
  return lost ? Outcome::lost_race : Outcome::start_again;
}

Outcome put_whole(Client& client, const Upload& upload, Call& call) {
  net::Request request = client.request("PUT", upload.key);
  request.headers = client.headers();
  add_body(request, upload.spool, {0, upload.spool.size()}, client.checksum(), call);
  add_condition(request, upload);
  if (upload.condition) add_write_id(request, upload);
  const net::Response response = client.send(std::move(request), call);
  if (response.ok() && response.header(kCrc32cHeader).empty()) client.fall_back_to_md5();
  return outcome_of(client, upload, response, call);
}

void abort_upload(Client& client, std::string_view key, const std::string& id, Call& call) {
  const auto response = client.send(client.request("DELETE", key, {{"uploadId", id}}), call);
  if (response.transient) client.fail_with(response, "abort the upload of", key);
}

// One attempt at a multipart upload.
class Multipart {
 public:
  Multipart(Client& client, const Upload& upload)
      : client_(client),
        upload_(upload),
        // Not every server gives the CRC32C of a part that it copies.
        checksum_(upload.reused_prefix ? Checksum::md5 : client.checksum()),
        copied_parts_(upload.reused_prefix ? ceil_div(upload.reused_prefix->size, kCopiedPartSize)
                                           : 0),
        part_size_(std::max(kPartSize, ceil_div(upload.spool.size(), kMaxParts - copied_parts_))),
        parts_(copied_parts_ + ceil_div(upload.spool.size(), part_size_)) {}

  Outcome run(Call& call) {
    if (part_size_ > kMaxPartSize) {
      fail(ErrorKind::unsupported, "{}: is too large for S3. Use smaller shards.",
           client_.name(upload_.key));
    }
    Outcome outcome = Outcome::start_again;
    try {
      create(call);
      write_record(call);
      remote::for_each_in_parallel(parts_.size(), call,
                                   [&](std::size_t i, Call& part) { send_part(i, part); });
      if (!aborted_elsewhere_) outcome = complete(call);
    } catch (...) {
      finish(/*completed=*/false, call);
      throw;
    }
    finish(outcome == Outcome::written, call);
    return outcome;
  }

 private:
  void create(Call& call) {
    net::Request request = client_.request("POST", upload_.key, {{"uploads", ""}});
    request.headers = client_.headers();
    add_write_id(request, upload_);
    if (checksum_ == Checksum::crc32c) {
      request.headers.emplace_back("x-amz-checksum-algorithm", "CRC32C");
    }
    const auto response = client_.send(std::move(request), call, [&](const net::Response& reply) {
      pugi::xml_document document;
      id_ =
          parse_xml(document, reply.body, "InitiateMultipartUploadResult").child_value("UploadId");
      return !id_.empty();
    });
    if (!response.ok()) client_.fail_with(response, "write", upload_.key);
  }

  void write_record(Call& call) {
    if (upload_.staging.empty()) return;
    record_key_ =
        fmt::format("{}/{:016x}{}", upload_.staging, os::random_number(), kUploadRecordSuffix);
    Spool text(call);
    text.write(0, as_bytes(fmt::format("{}\n{}", id_, upload_.key)));
    static_cast<void>(put_whole(client_, {record_key_, text}, call));
  }

  void copy_part(std::size_t index, const remote::ReusedPrefix& reused_prefix, Call& call) {
    const std::string number = std::to_string(index + 1);
    const auto bound = [&](std::size_t part) { return reused_prefix.size * part / copied_parts_; };
    net::Request request =
        client_.request("PUT", upload_.key, {{"partNumber", number}, {"uploadId", id_}});
    request.headers = {{"x-amz-copy-source",
                        '/' + client_.path().bucket + client_.request("GET", upload_.key).target},
                       {"x-amz-copy-source-if-match", reused_prefix.version},
                       {"x-amz-copy-source-range",
                        fmt::format("bytes={}-{}", bound(index), bound(index + 1) - 1)}};
    std::string tag;
    // As in complete(), only the body shows whether it succeeded.
    const auto response = client_.send(std::move(request), call, [&](const net::Response& reply) {
      pugi::xml_document document;
      tag = parse_xml(document, reply.body, "CopyPartResult").child_value("ETag");
      return !tag.empty();
    });
    if (!response.ok()) client_.fail_with(response, "write", upload_.key);
    parts_[index] = fmt::format("<Part><PartNumber>{}</PartNumber><ETag>{}</ETag></Part>", number,
                                escape_xml(tag));
  }

  void send_part(std::size_t index, Call& call) {
    if (aborted_elsewhere_) return;
    if (upload_.reused_prefix && index < copied_parts_)
      return copy_part(index, *upload_.reused_prefix, call);
    const std::string number = std::to_string(index + 1);
    const std::uint64_t offset = (index - copied_parts_) * part_size_;
    net::Request request =
        client_.request("PUT", upload_.key, {{"partNumber", number}, {"uploadId", id_}});
    const std::string sum =
        add_body(request, upload_.spool,
                 {offset, std::min(part_size_, upload_.spool.size() - offset)}, checksum_, call);
    const auto response = client_.send(std::move(request), call, [](const net::Response& reply) {
      return !reply.header("etag").empty();
    });
    // A second run of the same job has taken this upload for abandoned, and aborted it.
    if (response.code == "NoSuchUpload") {
      aborted_elsewhere_ = true;
      return;
    }
    if (!response.ok()) client_.fail_with(response, "write", upload_.key);
    const bool echoed = !response.header(kCrc32cHeader).empty();
    if (!echoed && !upload_.reused_prefix) client_.fall_back_to_md5();
    const std::string checksum_xml = echoed && checksum_ == Checksum::crc32c
                                         ? "<ChecksumCRC32C>" + sum + "</ChecksumCRC32C>"
                                         : "";
    parts_[index] = fmt::format("<Part><PartNumber>{}</PartNumber><ETag>{}</ETag>{}</Part>", number,
                                escape_xml(response.header("etag")), checksum_xml);
  }

  Outcome complete(Call& call) {
    net::Request request = client_.request("POST", upload_.key, {{"uploadId", id_}});
    add_condition(request, upload_);
    std::string& text = request.body.text =
        R"(<CompleteMultipartUpload xmlns="http://s3.amazonaws.com/doc/2006-03-01/">)";
    for (const std::string& part : parts_) text += part;
    text += "</CompleteMultipartUpload>";
    // Status 200 is sent before the work is done, so only the body shows whether it succeeded.
    const auto response = client_.send(std::move(request), call, [](const net::Response& reply) {
      pugi::xml_document document;
      return !parse_xml(document, reply.body, "CompleteMultipartUploadResult").empty();
    });
    return outcome_of(client_, upload_, response, call);
  }

  // Aborts an incomplete upload and removes the record. The record stays if aborting throws.
  void finish(bool completed, Call& call) {
    remote::try_clean_up(call, [&](Call& cleanup_call) {
      if (!completed && !id_.empty()) abort_upload(client_, upload_.key, id_, cleanup_call);
      if (!record_key_.empty()) client_.send(client_.delete_request(record_key_, ""), cleanup_call);
    });
  }

  Client& client_;
  const Upload& upload_;
  const Checksum checksum_;
  const std::uint64_t copied_parts_;  // The parts of the reused prefix, which come first.
  const std::uint64_t part_size_;
  std::vector<std::string> parts_;  // Each part's XML element, for complete().
  std::string id_;
  std::string record_key_;
  std::atomic<bool> aborted_elsewhere_ = false;
};

bool is_large(const Upload& upload) {
  return upload.reused_prefix || upload.spool.size() > kMultipartAbove;
}

Outcome send_with(Client& client, Upload upload, remote::Condition condition, Call& call) {
  upload.condition = std::move(condition);
  return is_large(upload) ? Multipart(client, upload).run(call) : put_whole(client, upload, call);
}

// For servers other than AWS. Sends the condition in the form that this server takes, or leaves it
// out if the server takes none, and remembers what worked. The caller has just checked that the
// condition holds.
Outcome send_conditionally(Client& client, const Upload& upload, const std::string& version,
                           Call& call) {
  ConditionSupport& support = client.condition_support();
  std::atomic<bool>& refuses =
      version.empty() ? support.refuses_if_none_match : support.refuses_if_match;
  if (refuses) return send_with(client, upload, std::nullopt, call);
  const bool unquoted = support.unquoted;
  Outcome outcome =
      send_with(client, upload, ConditionSupport::format_etag(version, unquoted), call);
  if (outcome == Outcome::condition_refused) {
    outcome = send_with(client, upload, std::nullopt, call);
    refuses = true;
  } else if (outcome == Outcome::lost_race && !version.empty() && !support.probed) {
    // If the version is in fact unchanged, the server may want its ETags quoted the other way.
    const auto now = client.current_version(upload.key, call);
    if (!now || now->version != version) return outcome;
    outcome = send_with(client, upload, ConditionSupport::format_etag(version, !unquoted), call);
    if (outcome == Outcome::written && !support.probed) support.unquoted = !unquoted;
  }
  return outcome;
}

WriteSafety probe_once(Client& client, const std::string& key, Call& call) {
  constexpr std::string_view kWrongTag = R"("0123456789abcdef0123456789abcdef")";
  const WriteSafety unsafe = {.commits = false, .erasures = false};
  const Spool nothing(call);
  const auto put = [&](std::string condition) {
    const std::string write_id = fmt::format("{:016x}", os::random_number());
    return put_whole(client, {key, nothing, std::move(condition), write_id}, call);
  };
  // "Only if absent" must succeed once, and then fail.
  if (put("") != Outcome::written || put("") != Outcome::lost_race) return unsafe;
  const auto stored = client.current_version(key, call);
  if (!stored || stored->version.empty()) return unsafe;
  ConditionSupport& support = client.condition_support();
  // The right ETag must succeed, with or without its quotes, and a wrong one must fail.
  const bool unquoted = put(stored->version) != Outcome::written;
  if (unquoted && put(ConditionSupport::format_etag(stored->version, true)) != Outcome::written)
    return unsafe;
  support.unquoted = unquoted;
  if (put(support.format_etag(kWrongTag)) != Outcome::lost_race) return unsafe;

  // Not every server gives the same bytes the same tag again.
  const std::string version = client.current_version(key, call).value_or(*stored).version;
  return {.erasures = client.send(client.delete_request(key, kWrongTag), call).status == 412 &&
                      client.send(client.delete_request(key, version), call).ok()};
}

}  // namespace

bool upload_object(Client& client, const Upload& upload, Call& call) {
  for (int restarts = 0; restarts <= kMaxRestarts; ++restarts) {
    if (restarts > 0) {
      call.counters().retries += 1;
      call.sleep(std::chrono::milliseconds(os::random_number() % (100U << restarts)));
    }
    // Checking first saves a long upload that is bound to lose. On a server that ignores or refuses
    // conditions it is all that can be done, and MinIO ignores them when the object has been
    // erased.
    if (upload.condition && (is_large(upload) || !client.is_aws())) {
      const auto now = client.current_version(upload.key, call);
      if (now && now->version != *upload.condition) return now->write_id == upload.write_id;
    }
    const Outcome outcome = upload.condition && !client.is_aws()
                                ? send_conditionally(client, upload, *upload.condition, call)
                                : send_with(client, upload, upload.condition, call);
    if (outcome == Outcome::written || outcome == Outcome::lost_race)
      return outcome == Outcome::written;
  }
  if (upload.condition) return false;
  fail(ErrorKind::io, "{}: cannot write: something else keeps aborting the upload",
       client.name(upload.key));
}

WriteSafety probe_conditions(Client& client, std::string_view folder, Call& call) {
  WriteSafety safety;
  // Try twice, because an overwrite that clears the folder meanwhile would make a correct server
  // fail.
  for (int attempt = 0; attempt < 2; ++attempt) {
    const std::string key =
        fmt::format("{}{}.{:016x}.partial", folder, folder.empty() ? "" : "/", os::random_number());
    const auto remove = [&] {
      remote::try_clean_up(call, [&](Call& cleanup_call) {
        client.send(client.delete_request(key, ""), cleanup_call);
      });
    };
    try {
      safety = probe_once(client, key, call);
    } catch (...) {
      remove();
      throw;
    }
    if (!safety.erasures) remove();
    if (safety.commits) break;
  }
  return safety;
}

void abort_recorded_upload(Client& client, const std::string& key, Call& call) {
  // The record holds a key relative to the store that wrote it, whose root is the staging folder's
  // parent.
  const std::size_t folder = key.rfind(".headrace-");
  if (folder == key.npos || !key.ends_with(kUploadRecordSuffix)) return;
  const net::Response record = client.send(client.request("GET", key), call);
  if (record.transient) client.fail_with(record, "read", key);
  const std::size_t end = record.body.find('\n');
  if (!record.ok() || end == 0 || end == key.npos) return;
  abort_upload(client, key.substr(0, folder) + record.body.substr(end + 1),
               record.body.substr(0, end), call);
}

}  // namespace headrace::s3
