// Client::put(): one request, a resumable session, or a composition with the stored object. The
// service checks the CRC32C of the uploaded bytes before the object appears.
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "base/json.h"
#include "base/os/os.h"
#include "base/strings.h"
#include "store/gcs/gcs_client.h"
#include "store/net/crypto.h"

namespace headrace::gcs {
namespace {

using remote::Upload;

// A session costs one more request, but a failure then repeats only the bytes that were not stored.
constexpr std::uint64_t kResumableAbove = 16 * kMiB;
constexpr const char* kJsonType = "application/json; charset=UTF-8";

std::string metadata(const Client& client, const Upload& upload, bool with_write_id, Call& call) {
  Json resource = client.object_resource(with_write_id ? upload.write_id : "");
  resource["crc32c"] =
      net::checksum_of(upload.spool, net::Checksum::crc32c, {0, upload.spool.size()}, call);
  return dump_json(resource);
}

bool is_checksum_mismatch(const net::Response& response) {
  return response.status == 400 && lowercase(response.problem).find("crc32c") != std::string::npos;
}

// Sends the metadata and the bytes as the two parts of one request.
net::Response put_whole(Client& client, const Upload& upload, Call& call) {
  const std::string boundary =
      fmt::format("{:016x}{:016x}", os::random_number(), os::random_number());
  net::Request request = client.upload_request(upload, "multipart");
  request.headers.emplace_back("content-type", "multipart/related; boundary=" + boundary);
  request.body = {.text = fmt::format("--{0}\r\nContent-Type: {1}\r\n\r\n{2}\r\n"
                                      "--{0}\r\nContent-Type: application/octet-stream\r\n\r\n",
                                      boundary, kJsonType,
                                      metadata(client, upload, upload.condition.has_value(), call)),
                  .spool = &upload.spool,
                  .range = {0, upload.spool.size()},
                  .trailer = fmt::format("\r\n--{}--\r\n", boundary)};
  return net::with_retries(client.transport(), call, [&](int) {
    net::Response response = client.attempt(request, call);
    response.transient = response.transient || is_checksum_mismatch(response);
    return response;
  });
}

// A resumable upload. All remaining bytes go in one request, which streams from the spool and so
// needs no more memory than a short one. After a failure, the session is asked how much it has
// stored. A session that has been lost is replaced, unless the object turns out to be complete.
class Resumable {
 public:
  Resumable(Client& client, const Upload& upload, Call& call)
      : client_(client),
        upload_(upload),
        session_request_(client.upload_request(upload, "resumable")) {
    session_request_.headers.emplace_back("content-type", kJsonType);
    session_request_.headers.emplace_back("x-upload-content-length",
                                          std::to_string(upload.spool.size()));
    session_request_.body.text = metadata(client, upload, /*with_write_id=*/true, call);
  }

  net::Response run(Call& call) {
    try {
      net::Response response =
          net::with_retries(client_.transport(), call, [&](int) { return advance(call); });
      if (!response.ok()) cancel(call);
      return response;
    } catch (...) {
      cancel(call);
      throw;
    }
  }

 private:
  // One attempt. Status 308 means that the session is alive and the upload is incomplete.
  net::Response advance(Call& call) {
    bool progressed = false;
    if (!session_.empty()) {
      net::Response status = send_from(std::nullopt, call);
      if (status.status == 308) {
        progressed = note_progress(status);
      } else if (!session_is_lost(status)) {
        return status;
      } else if (client_.was_stored(upload_, call)) {
        return {.status = 200};
      } else {
        session_.clear();
      }
    }
    if (session_.empty()) {
      if (net::Response opened = open_session(call); !opened.ok()) return opened;
    }
    net::Response response = send_from(stored_, call);
    if (response.status == 308) progressed = note_progress(response) || progressed;
    if (response.status == 308 || session_is_lost(response)) response.transient = true;
    response.progressed = progressed;
    return response;
  }

  static bool session_is_lost(const net::Response& response) {
    return response.status == 400 || response.status == 404 || response.status == 410;
  }

  net::Response open_session(Call& call) {
    net::Response response = client_.attempt(session_request_, call);
    if (!response.ok()) return response;
    // Only its path is taken, so the bytes and the token go to no other host.
    if (const auto url = net::parse_url(response.header("location"))) {
      session_ = url->target();
      stored_ = 0;
    } else {
      response.mark_transient_failure("the reply names no upload session");
    }
    return response;
  }

  // Sends the bytes from `offset` on. Without an offset, or at the end, it only asks for the
  // status.
  net::Response send_from(std::optional<std::uint64_t> offset, Call& call) {
    const std::uint64_t size = upload_.spool.size();
    net::Request request{.method = "PUT", .origin = session_request_.origin, .target = session_};
    std::string range = "*";
    if (offset && *offset < size) {
      range = fmt::format("{}-{}", *offset, size - 1);
      request.body = {.spool = &upload_.spool, .range = {*offset, size - *offset}};
    }
    request.headers = {{"content-range", fmt::format("bytes {}/{}", range, size)}};
    return client_.attempt(request, call);
  }

  // Updates stored_ from "Range: bytes=0-LAST", which is absent while nothing is stored. Returns
  // whether that is further than any session has come before.
  bool note_progress(const net::Response& response) {
    const auto last = parse_integer(split(response.header("range"), '-').back());
    stored_ = last ? static_cast<std::uint64_t>(*last) + 1 : 0;
    if (stored_ <= furthest_) return false;
    furthest_ = stored_;
    return true;
  }

  // An unfinished session stores nothing that is billed, so one attempt is enough.
  void cancel(Call& call) {
    if (session_.empty()) return;
    remote::try_clean_up(call, [&](Call& cleanup_call) {
      client_.attempt({.method = "DELETE", .origin = session_request_.origin, .target = session_},
                      cleanup_call);
    });
  }

  Client& client_;
  const Upload& upload_;
  net::Request session_request_;
  std::string session_;  // The session's path and query, which are a secret.
  std::uint64_t stored_ = 0;
  std::uint64_t furthest_ = 0;
};

// Uploads the spool as a temporary object, which the service then appends to the stored one.
void append_to_object(Client& client, const Upload& upload, const std::string& generation,
                      Call& call) {
  const std::string tail = fmt::format("{}{}.{}.partial", upload.staging,
                                       upload.staging.empty() ? "" : "/", upload.write_id);
  net::Request request = client.compose_request(upload, generation);
  request.headers.emplace_back("content-type", kJsonType);
  const auto source = [&](std::string_view key) { return Json{{"name", client.path().full(key)}}; };
  request.body.text = dump_json({{"sourceObjects", Json::array({source(upload.key), source(tail)})},
                                 {"destination", client.object_resource(upload.write_id)}});
  static_cast<void>(client.put({.key = tail, .spool = upload.spool}, call));
  const net::Response response = client.send(std::move(request), call);
  const bool joined = response.ok() || (response.repeated && client.was_stored(upload, call));
  remote::try_clean_up(call, [&](Call& cleanup_call) {
    client.send(client.delete_request(tail, ""), cleanup_call);
  });
  if (!joined) client.fail_with(response, "write", upload.key);
}

}  // namespace

bool Client::put(const Upload& upload, Call& call) {
  if (upload.reused_prefix) {
    append_to_object(*this, upload, upload.reused_prefix->version, call);
    return true;
  }
  const net::Response response = upload.spool.size() > kResumableAbove
                                     ? Resumable(*this, upload, call).run(call)
                                     : put_whole(*this, upload, call);
  if (response.ok()) return true;
  if (response.status != 412 || !upload.condition) fail_with(response, "write", upload.key);
  return response.repeated && was_stored(upload, call);
}

}  // namespace headrace::gcs
