#include <fanfare/fanfare_c.h>
#include <gtest/gtest.h>

#include <random>
#include <string>

#include "middleware/c_api/boundary.h"
#include "tests/integration/c_api/cases.h"

void report_failure(const char* file, int line, const char* condition) { ADD_FAILURE_AT(file, line) << condition; }

namespace {

class FromC : public testing::TestWithParam<size_t> {};

TEST_P(FromC, Passes) { kCases[GetParam()].run(); }

INSTANTIATE_TEST_SUITE_P(CApi, FromC, testing::Range(size_t{0}, kCaseCount),
                         [](const auto& instance) { return kCases[instance.param].name; });

TEST(CApi, AnExceptionFromAHandlerStopsAtTheBoundary) {
  const std::string yaml = "domain: c-api-" + std::to_string(std::random_device{}());
  fanfare_node* node = nullptr;
  fanfare_subscriber* subscriber = nullptr;
  fanfare_publisher* publisher = nullptr;
  fanfare_topic* topic = nullptr;
  ASSERT_EQ(fanfare_node_open_yaml(yaml.c_str(), nullptr, nullptr, &node, nullptr), FANFARE_OK);
  ASSERT_EQ(fanfare_subscriber_open(node, "a", 0, &subscriber, nullptr), FANFARE_OK);
  ASSERT_EQ(fanfare_publisher_open(node, "a", &publisher, nullptr), FANFARE_OK);
  ASSERT_EQ(fanfare_publisher_topic(publisher, nullptr, &topic, nullptr), FANFARE_OK);
  ASSERT_EQ(fanfare_topic_publish(topic, "x", 1, 0, 0), FANFARE_OK);

  auto throws = [](void*, const fanfare_message*) { throw 42; };
  fanfare_status status = FANFARE_OK;
  while (status == FANFARE_OK) {
    status = fanfare_subscriber_wait(subscriber, 20'000'000'000);
    if (status == FANFARE_OK) status = fanfare_subscriber_poll(subscriber, throws, nullptr, nullptr, 1, nullptr);
  }
  EXPECT_EQ(status, FANFARE_FAILED);

  fanfare_subscriber_destroy(subscriber);
  fanfare_publisher_destroy(publisher);
  fanfare_node_destroy(node);
}

TEST(CApi, CutsALongErrorBetweenCharacters) {
  std::string message;
  for (int i = 0; i < 600; ++i) message += "é";
  fanfare_error error;
  fanfare::c_api::fail(FANFARE_FAILED, message, &error);
  EXPECT_EQ(error.message, message.substr(0, 1022));
}

}  // namespace
