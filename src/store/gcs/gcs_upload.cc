#include "store/gcs/gcs_upload.h"

#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "base/json.h"
#include "base/os/os.h"
#include "base/strings.h"

namespace headrace::gcs {
namespace {

using remote::Upload;

constexpr std::uint64_t kResumableAbove = 16 * kMiB;
constexpr const char* kJsonType = "application/json; charset=UTF-8";

std::string metadata(const Client& client, const Upload& upload, bool stamped, Call& call) {
  Json resource = client.object_resource(stamped ? upload.stamp : "");
  resource["crc32c"] = upload.spool.checksum(net::Checksum::crc32c, {0, upload.spool.size()}, call);
  return dump_json(resource);
}

bool damaged_on_the_way(const net::Response& response) {
  return response.status == 400 && lowercase(response.problem).find("crc32c") != std::string::npos;
}

// The metadata and the bytes as the two parts of one request.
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
    response.transient = response.transient || damaged_on_the_way(response);
    return response;
  });
}

// All that is left goes in one request, which needs no more memory than a short one would. After a
// failure the session says how far it came.
class Resumable {
 public:
  Resumable(Client& client, const Upload& upload, Call& call)
      : client_(client), upload_(upload), opening_(client.upload_request(upload, "resumable")) {
    opening_.headers.emplace_back("content-type", kJsonType);
    opening_.headers.emplace_back("x-upload-content-length", std::to_string(upload.spool.size()));
    opening_.body.text = metadata(client, upload, true, call);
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
  net::Response advance(Call& call) {
    bool progressed = false;
    if (!session_.empty()) {
      net::Response status = send_from(std::nullopt, call);
      if (status.status == 308) {
        progressed = note_progress(status);
      } else if (!session_is_lost(status)) {
        return status;
      } else if (client_.has_arrived(upload_, call)) {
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
    net::Response response = client_.attempt(opening_, call);
    if (!response.ok()) return response;
    // Only its path is taken, so the bytes and the token go to no other host.
    if (const auto url = net::parse_url(response.header("location"))) {
      session_ = url->target();
      stored_ = 0;
    } else {
      response.spoil("the reply names no upload session");
    }
    return response;
  }

  // Without an offset, or at the end, this only asks.
  net::Response send_from(std::optional<std::uint64_t> offset, Call& call) {
    const std::uint64_t size = upload_.spool.size();
    net::Request request{.method = "PUT", .origin = opening_.origin, .target = session_};
    std::string range = "*";
    if (offset && *offset < size) {
      range = fmt::format("{}-{}", *offset, size - 1);
      request.body = {.spool = &upload_.spool, .range = {*offset, size - *offset}};
    }
    request.headers = {{"content-range", fmt::format("bytes {}/{}", range, size)}};
    return client_.attempt(request, call);
  }

  // From "Range: bytes=0-LAST", which is absent while nothing is stored. Whether that is further
  // than any session came before.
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
    remote::tidy_up(call, [&](Call& patient) {
      client_.attempt({.method = "DELETE", .origin = opening_.origin, .target = session_}, patient);
    });
  }

  Client& client_;
  const Upload& upload_;
  net::Request opening_;
  std::string session_;  // Its target, which is a secret.
  std::uint64_t stored_ = 0;
  std::uint64_t furthest_ = 0;
};

// The spool becomes an object of its own, which the service then joins to the stored one.
void append_to_object(Client& client, const Upload& upload, const std::string& generation,
                      Call& call) {
  const std::string tail = fmt::format("{}{}.{}.partial", upload.staging,
                                       upload.staging.empty() ? "" : "/", upload.stamp);
  net::Request request = client.compose_request(upload, generation);
  request.headers.emplace_back("content-type", kJsonType);
  const auto source = [&](std::string_view key) { return Json{{"name", client.path().full(key)}}; };
  request.body.text = dump_json({{"sourceObjects", Json::array({source(upload.key), source(tail)})},
                                 {"destination", client.object_resource(upload.stamp)}});
  static_cast<void>(upload_object(client, {.key = tail, .spool = upload.spool}, call));
  const net::Response response = client.send(std::move(request), call);
  const bool joined = response.ok() || (response.repeated && client.has_arrived(upload, call));
  remote::tidy_up(call, [&](Call& patient) { client.send(client.removal(tail, ""), patient); });
  if (!joined) client.fail_with(response, "write", upload.key);
}

}  // namespace

bool upload_object(Client& client, const Upload& upload, Call& call) {
  if (upload.start) {
    append_to_object(client, upload, upload.start->version, call);
    return true;
  }
  const net::Response response = upload.spool.size() > kResumableAbove
                                     ? Resumable(client, upload, call).run(call)
                                     : put_whole(client, upload, call);
  if (response.ok()) return true;
  if (response.status != 412 || !upload.condition) client.fail_with(response, "write", upload.key);
  return response.repeated && client.has_arrived(upload, call);
}

}  // namespace headrace::gcs
