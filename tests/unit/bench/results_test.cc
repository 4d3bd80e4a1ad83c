// Scripts read what `fanfare bench` prints, so this holds it to the byte.
#include "tools/bench/results.h"

#include <gtest/gtest.h>

namespace fanfare::bench {
namespace {

using namespace std::chrono_literals;

NamedResults results() {
  return {
      {"fanfare on udp", {.round_trip = Latencies{{12345ns, 1500ns, 2us}, 1}, .throughput = Throughput{10, 8, 3us}}},
      {"bare udp v1.5", {.paced = Latencies{{}, 7}}}};
}

TEST(Results, AsJson) {
  EXPECT_EQ(to_json(results(), {}),
            R"({"size": 64, "results": [{"name": "fanfare on udp", "round_trip_us": {"p50": 2.000, "p90": 12.345, )"
            R"("p99": 12.345, "p99.9": 12.345, "p99.99": 12.345, "max": 12.345, "samples": 3, "lost": 1}, )"
            R"("throughput": {"messages_per_second": 2666667, "sent": 10, "delivered": 8}}, )"
            R"({"name": "bare udp v1.5", "paced_us": {"p50": 0.000, "p90": 0.000, "p99": 0.000, "p99.9": 0.000, )"
            R"("p99.99": 0.000, "max": 0.000, "samples": 0, "lost": 7}}]})"
            "\n");
}

TEST(Results, AsText) {
  EXPECT_EQ(to_text(results(), {}), R"(Messages of 64 bytes, each verified.

Round trip, us     p50    p90    p99  p99.9  p99.99    max  samples  lost
  fanfare on udp  2.00  12.35  12.35  12.35   12.35  12.35        3     1

Round trips up to, us  count
                 2.00      2  ####
                 4.00      0
                 8.00      0
                16.00      1  ##

Paced at 10000/s, us   p50   p90   p99  p99.9  p99.99   max  samples  lost
  bare udp v1.5       0.00  0.00  0.00   0.00    0.00  0.00        0     7

Throughput        messages/s   MB/s  lost
  fanfare on udp     2666667  170.7     2
)");
}

}  // namespace
}  // namespace fanfare::bench
