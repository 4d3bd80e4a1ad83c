// What a publisher answers when it cannot take a message.
#include "tests/integration/api/support.h"

namespace fanfare::test {
namespace {

class Publishing : public testing::TestWithParam<Path> {};

INSTANTIATE_TEST_SUITE_P(Api, Publishing, one_rail(), name_of);

TEST_P(Publishing, SaysWhyItRefuses) {
  Config config = config_for(GetParam(), {.pattern = "a.*"});
  config.memory_limit = 4 * (256 + 96) << 10;  // Four buffers and their tables.
  Node node{config};
  Publisher publisher = node.publisher("a.b");
  ASSERT_EQ(publisher.max_message_size(), 64U << 10);
  EXPECT_EQ(publisher.publish(payload(1, (64 << 10) + 1)), Status::kTooLarge);
  EXPECT_EQ(publisher.publish(payload(1, 64 << 10)), Status::kOk);
  EXPECT_THROW(publisher.topic("a.c"), ConfigError);
  EXPECT_THROW(node.publisher("undeclared"), ConfigError);
  EXPECT_THROW(node.subscriber("a..b"), ConfigError);
  EXPECT_THROW(node.counter("nonsense"), Error);

  Publisher pattern = node.publisher("a.*");
  EXPECT_EQ(pattern.publish("x"), Status::kNeedsTopic);
  for (const char* topic : {"a.1", "a.2", "a.3"}) EXPECT_EQ(pattern.topic(topic).publish("x"), Status::kOk);
  try {
    pattern.topic("a.4");
    ADD_FAILURE() << "five streams fit in the room for four";
  } catch (const Error& error) {
    EXPECT_NE(std::string{error.what()}.find("Raise `memory_limit`"), std::string::npos) << error.what();
  }
}

TEST_P(Publishing, AFullBufferIsAnOrdinaryAnswer) {
  Node node{config_for(GetParam())};
  Listener listener{node.subscriber("t")};
  Publisher publisher = node.publisher("t");
  ASSERT_TRUE(publisher.wait_for_subscribers(1, kPatience));
  size_t accepted = 0;
  while (publisher.publish(payload(1, 1008)) == Status::kOk) ++accepted;
  EXPECT_EQ(accepted, 256U);
  EXPECT_EQ(publisher.publish(bytes_of(payload(1, 1008)), 1ms), Status::kBackPressured);
  ASSERT_TRUE(listener.await_messages_or_losses(accepted));
  EXPECT_EQ(publisher.publish(bytes_of(payload(1, 1008)), kPatience), Status::kOk);
}

}  // namespace
}  // namespace fanfare::test
