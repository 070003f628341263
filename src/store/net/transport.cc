#include "store/net/transport.h"

#include <fmt/format.h>
#include <algorithm>
#include <atomic>
#include <list>
#include <map>
#include <memory>
#include <mutex>

#include "base/os/os.h"
#include "base/per_process.h"
#include "base/strings.h"
#include "runtime/timing.h"
#include "store/net/connection.h"
#include "store/net/throttle.h"
#include "store/net/wall_time.h"

namespace headrace::net {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;

// A shorter timeout recovers sooner from a dead connection, but abandons more requests that are
// only slow. See stall_timeout().
constexpr Clock::duration kTimeout = seconds(30);
constexpr Clock::duration kFirstReadTimeout = seconds(4);
// With these, the default ten retries span up to about 45 seconds.
constexpr Clock::duration kFirstBackoff = milliseconds(50);
constexpr Clock::duration kMaxBackoff = seconds(20);
// A server cannot delay one retry for longer than this, except with status 429.
constexpr seconds kMaxRetryAfter(120);
// Twice the window of Hugging Face, which is the longest that we know of.
constexpr seconds kMaxQuotaWait(600);
// A mistyped host should not take a minute to fail.
constexpr int kRetriesIfNeverReached = 3;
// With more idle connections than this, opening a new one closes the least recently used.
constexpr std::size_t kSpareConnections = 8;
// The ceiling of an endpoint's throttle. A job's memory limit usually allows fewer.
constexpr int kMaxInFlight = 512;

// What the process knows about one origin.
struct Endpoint {
  Throttle throttle{kMaxInFlight};
  std::atomic<bool> reached = false;
  std::atomic<Clock::time_point> quota_resets_at = Clock::time_point();
  // The longest stall of a GET that still got its answer.
  std::atomic<Clock::duration> longest_stall = Clock::duration::zero();
};

// Counts a request as in flight in a throttle, until it is destroyed.
struct ThrottleSlot {
  ThrottleSlot(Throttle& in, Throttle::Outcome default_outcome, Call& call)
      : throttle(in), ticket(in.acquire(call)), outcome(default_outcome) {}
  ThrottleSlot(const ThrottleSlot&) = delete;
  ThrottleSlot& operator=(const ThrottleSlot&) = delete;
  ~ThrottleSlot() { throttle.release(ticket, outcome); }

  Throttle& throttle;
  const std::uint64_t ticket;
  Throttle::Outcome outcome;
};

class Transport {
 public:
  // For all endpoints together. A connection takes three descriptors, and spools need some too.
  Throttle descriptors{static_cast<int>(std::min<std::size_t>(os::open_file_limit() / 5, 4096))};

  Endpoint& endpoint(const std::string& origin) {
    const std::scoped_lock lock(mutex_);
    return endpoints_[origin];
  }

  Throttle& user_limit(const std::string& origin, int requests) {
    const std::scoped_lock lock(mutex_);
    return user_limits_.try_emplace({origin, requests}, requests).first->second;
  }

  // Reuses an idle connection or opens one. There are never many more connections than the peak
  // number of concurrent requests, which is what the memory plan allows for.
  std::unique_ptr<Connection> borrow_connection(const Endpoint& endpoint,
                                                const std::string& ca_bundle) {
    std::unique_ptr<Connection> connection;
    {
      const std::scoped_lock lock(mutex_);
      const auto found = std::ranges::find_if(idle_, [&](const Idle& idle) {
        return idle.endpoint == &endpoint && idle.ca_bundle == ca_bundle;
      });
      if (found != idle_.end()) {
        connection = std::move(found->connection);
        idle_.erase(found);
        return connection;
      }
      if (idle_.size() > kSpareConnections) {
        connection = std::move(idle_.back().connection);
        idle_.pop_back();
      }
    }
    connection.reset();
    return std::make_unique<Connection>(ca_bundle);
  }

  void return_connection(const Endpoint& endpoint, const std::string& ca_bundle,
                         std::unique_ptr<Connection> connection) {
    const std::scoped_lock lock(mutex_);
    idle_.push_front({&endpoint, ca_bundle, std::move(connection)});
  }

 private:
  struct Idle {
    const Endpoint* endpoint;
    std::string ca_bundle;
    std::unique_ptr<Connection> connection;
  };

  std::mutex mutex_;  // Guards all below.
  std::map<std::string, Endpoint> endpoints_;
  std::map<std::pair<std::string, int>, Throttle> user_limits_;
  std::list<Idle> idle_;  // The most recently used first.
};

// How long this attempt may make no progress. A stalled read is cheap to repeat, and another
// connection is seldom stalled too, so reads start with a short timeout and double it with each
// failure. Other methods, and a read's last attempt, get the full time.
Clock::duration stall_timeout(const Request& request, const TransportOptions& options,
                              const Endpoint& endpoint) {
  if (options.timeout) return *options.timeout;
  if (request.method != "GET" || request.failures >= options.retries) return kTimeout;
  const Clock::duration first = std::max(kFirstReadTimeout, 3 * endpoint.longest_stall.load());
  return std::min(kTimeout, first * (1 << std::min(request.failures, 4)));
}

seconds retry_after(const Response& response) {
  const std::string_view text = response.header("retry-after");
  seconds wait(0);
  if (const auto number = parse_integer(text)) {
    wait = seconds(*number);
  } else if (const auto date = parse_http_time(text)) {
    const WallTime now = parse_http_time(response.header("date")).value_or(wall_time());
    wait = std::chrono::ceil<seconds>(*date - now);
  }
  return std::clamp(wait, seconds(0), 2 * kMaxQuotaWait);
}

// A random time between half and all of a limit that doubles with each failure.
Clock::duration backoff(int failures) {
  const auto half = std::min(kMaxBackoff, kFirstBackoff * (1 << std::min(failures, 16))) / 2;
  return half + Clock::duration(os::random_number() % static_cast<std::uint64_t>(half.count()));
}

}  // namespace

Response exchange(const Request& request, const TransportOptions& options, Call& call) {
  auto& transport = per_process<Transport>();
  Endpoint& endpoint = transport.endpoint(request.origin);
  std::optional<ThrottleSlot> user_slot;
  if (options.requests) {
    user_slot.emplace(transport.user_limit(request.origin, *options.requests),
                      Throttle::Outcome::answered, call);
  }
  call.sleep(endpoint.quota_resets_at.load() - Clock::now());
  ThrottleSlot slot(endpoint.throttle, Throttle::Outcome::failed, call);
  const ThrottleSlot descriptors(transport.descriptors, Throttle::Outcome::answered, call);

  auto connection = transport.borrow_connection(endpoint, options.ca_bundle);
  const auto start = Clock::now();
  Response response =
      connection->exchange(request, stall_timeout(request, options, endpoint), call);
  call.timing().note(RequestReport{request.method, response.status, response.transient, start,
                                   connection->longest_stall()});
  if (response.repeated) call.counters().retries += 1;
  if (response.status == 429 || response.status == 503) {
    slot.outcome = Throttle::Outcome::throttled;
  } else if (response.status != 0 && !response.transient) {
    slot.outcome = Throttle::Outcome::answered;
    if (request.method == "GET") {
      endpoint.longest_stall = std::max(endpoint.longest_stall.load(), connection->longest_stall());
    }
  }
  if (const seconds wait = quota_wait(response); wait > seconds(0) && wait <= kMaxQuotaWait) {
    endpoint.quota_resets_at = Clock::now() + wait;
    call.log(LogLevel::info, fmt::format("{}: its quota of requests is used up for {} s",
                                         request.origin, wait.count()));
  }
  if (!response.unreachable) endpoint.reached = true;
  response.unreachable = !endpoint.reached;
  transport.return_connection(endpoint, options.ca_bundle, std::move(connection));
  return response;
}

Response with_retries(const TransportOptions& options, Call& call,
                      FunctionRef<Response(int)> attempt) {
  bool repeated = false;
  int failures = 0;
  int rate_limited = 0;  // Responses with status 429, which do not count as failures.
  auto give_up_at = Clock::now() + kMaxQuotaWait;
  while (true) {
    Response response = attempt(failures);
    response.repeated = response.repeated || repeated;
    if (response.progressed) {
      failures = rate_limited = 0;
      give_up_at = Clock::now() + kMaxQuotaWait;
    }
    if (!response.transient) return response;
    Clock::duration pause = {};
    if (response.status == 429 && options.waits_for_quota) {
      pause = std::max(retry_after(response), quota_wait(response)) + backoff(rate_limited++);
      if (Clock::now() + pause > give_up_at) return response;
    } else {
      if (failures >= options.retries ||
          (response.unreachable && failures >= kRetriesIfNeverReached)) {
        return response;
      }
      pause = std::min(retry_after(response), kMaxRetryAfter) + backoff(failures++);
    }
    repeated = true;
    call.counters().retries += 1;
    call.sleep(pause);
  }
}

}  // namespace headrace::net
