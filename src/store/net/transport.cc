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

constexpr Clock::duration kTimeout = seconds(30);
constexpr Clock::duration kFirstReadTimeout = seconds(4);
constexpr Clock::duration kFirstBackoff = milliseconds(50);
constexpr Clock::duration kLongestBackoff = seconds(20);
constexpr seconds kLongestRetryAfter(120);
// Twice the window of Hugging Face, which is the longest that we know of.
constexpr seconds kLongestQuotaWait(600);
// A mistyped host should not take a minute to fail.
constexpr int kRetriesIfNeverReached = 3;
// How many idle connections to other endpoints survive the making of a new one.
constexpr std::size_t kSpareConnections = 8;
constexpr int kMostInFlight = 512;

struct Endpoint {
  Throttle throttle{kMostInFlight};
  std::atomic<bool> reached = false;
  std::atomic<Clock::time_point> quota_renewed = Clock::time_point();
  // The longest silence that ended in an answer.
  std::atomic<Clock::duration> slowest = Clock::duration::zero();
};

// Counts a request as in flight in a throttle, until it is destroyed.
struct ThrottleSlot {
  ThrottleSlot(Throttle& in, Throttle::Outcome unless_changed, Call& call)
      : throttle(in), ticket(in.enter(call)), outcome(unless_changed) {}
  ThrottleSlot(const ThrottleSlot&) = delete;
  ThrottleSlot& operator=(const ThrottleSlot&) = delete;
  ~ThrottleSlot() { throttle.leave(ticket, outcome); }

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

  // Connections number little more than the most requests that were ever in flight together, which
  // is what the memory plan allows for.
  std::unique_ptr<Connection> borrow(const Endpoint& endpoint, const std::string& ca_bundle) {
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

  void give_back(const Endpoint& endpoint, const std::string& ca_bundle,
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

// A stalled read is cheap to repeat, and another connection is seldom stalled too.
Clock::duration patience(const Request& request, const TransportOptions& options,
                         const Endpoint& endpoint) {
  if (options.timeout) return *options.timeout;
  if (request.method != "GET" || request.failures >= options.retries) return kTimeout;
  const Clock::duration first = std::max(kFirstReadTimeout, 3 * endpoint.slowest.load());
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
  return std::clamp(wait, seconds(0), 2 * kLongestQuotaWait);
}

// Between half and all of a time that doubles with each failure.
Clock::duration backoff(int failures) {
  const auto half = std::min(kLongestBackoff, kFirstBackoff * (1 << std::min(failures, 16))) / 2;
  return half + Clock::duration(os::random_number() % static_cast<std::uint64_t>(half.count()));
}

}  // namespace

Response exchange(const Request& request, const TransportOptions& options, Call& call) {
  auto& transport = per_process<Transport>();
  Endpoint& endpoint = transport.endpoint(request.origin);
  std::optional<ThrottleSlot> allowed;
  if (options.requests) {
    allowed.emplace(transport.user_limit(request.origin, *options.requests),
                    Throttle::Outcome::answered, call);
  }
  call.sleep(endpoint.quota_renewed.load() - Clock::now());
  ThrottleSlot slot(endpoint.throttle, Throttle::Outcome::failed, call);
  const ThrottleSlot descriptors(transport.descriptors, Throttle::Outcome::answered, call);

  auto connection = transport.borrow(endpoint, options.ca_bundle);
  const auto start = Clock::now();
  Response response = connection->exchange(request, patience(request, options, endpoint), call);
  call.timing().note(RequestNote{request.method, response.status, response.transient, start,
                                 connection->longest_silence()});
  if (response.repeated) call.counters().retries += 1;
  if (response.status == 429 || response.status == 503) {
    slot.outcome = Throttle::Outcome::pushed_back;
  } else if (response.status != 0 && !response.transient) {
    slot.outcome = Throttle::Outcome::answered;
    if (request.method == "GET") {
      endpoint.slowest = std::max(endpoint.slowest.load(), connection->longest_silence());
    }
  }
  if (const seconds wait = quota_wait(response); wait > seconds(0) && wait <= kLongestQuotaWait) {
    endpoint.quota_renewed = Clock::now() + wait;
    call.log(LogLevel::info, fmt::format("{}: its quota of requests is used up for {} s",
                                         request.origin, wait.count()));
  }
  if (!response.unreachable) endpoint.reached = true;
  response.unreachable = !endpoint.reached;
  transport.give_back(endpoint, options.ca_bundle, std::move(connection));
  return response;
}

Response with_retries(const TransportOptions& options, Call& call,
                      FunctionRef<Response(int)> attempt) {
  bool repeated = false;
  int failures = 0;
  int refusals = 0;  // With 429, which do not count as failures.
  auto give_up_at = Clock::now() + kLongestQuotaWait;
  while (true) {
    Response response = attempt(failures);
    response.repeated = response.repeated || repeated;
    if (response.progressed) {
      failures = refusals = 0;
      give_up_at = Clock::now() + kLongestQuotaWait;
    }
    if (!response.transient) return response;
    Clock::duration pause = {};
    if (response.status == 429 && options.outwaits_quotas) {
      pause = std::max(retry_after(response), quota_wait(response)) + backoff(refusals++);
      if (Clock::now() + pause > give_up_at) return response;
    } else {
      if (failures >= options.retries ||
          (response.unreachable && failures >= kRetriesIfNeverReached)) {
        return response;
      }
      pause = std::min(retry_after(response), kLongestRetryAfter) + backoff(failures++);
    }
    repeated = true;
    call.counters().retries += 1;
    call.sleep(pause);
  }
}

}  // namespace headrace::net
