#include "store/net/throttle.h"

#include <deque>

#include "store_access.h"

namespace headrace {
namespace {

using Outcome = net::Throttle::Outcome;

// A client that always has more to send: each answer makes room for new requests.
class BusyClient {
 public:
  int round_trip(Outcome outcome) {
    fill();
    for (std::size_t count = tickets_.size(); count > 0; --count) {
      throttle.release(tickets_.front(), outcome);
      tickets_.pop_front();
      if (outcome == Outcome::answered) fill();
    }
    return throttle.limit();
  }

  void fill() {
    while (std::ssize(tickets_) < throttle.limit()) tickets_.push_back(throttle.acquire(call_));
  }

  net::Throttle throttle{500};

 private:
  Call call_;
  std::deque<std::uint64_t> tickets_;
};

TEST(Throttle, DoublesWithEachRoundTripUpToItsMaximum) {
  BusyClient client;
  EXPECT_EQ(client.throttle.limit(), 128);
  EXPECT_EQ(client.round_trip(Outcome::answered), 256);
  EXPECT_EQ(client.round_trip(Outcome::answered), 500);
}

TEST(Throttle, FallsOnceForEachRoundOfRefusalsAndThenGrowsSlowly) {
  BusyClient client;
  EXPECT_EQ(client.round_trip(Outcome::throttled), 89);
  EXPECT_EQ(client.round_trip(Outcome::failed), 89);
  EXPECT_EQ(client.round_trip(Outcome::answered), 100);
  for (int i = 0; i < 20; ++i) client.round_trip(Outcome::throttled);
  EXPECT_EQ(client.throttle.limit(), 2);
}

TEST(Throttle, HoldsACallerBackUntilItsCallStops) {
  BusyClient client;
  client.fill();
  Call call(std::chrono::milliseconds(10));
  EXPECT_TRUE(fails(ErrorKind::interrupted, "", [&] { client.throttle.acquire(call); }));
}

}  // namespace
}  // namespace headrace
