// Messages written in place.
#include "tests/integration/api/support.h"

namespace fanfare::test {
namespace {

class Loans : public testing::TestWithParam<Path> {};

INSTANTIATE_TEST_SUITE_P(Api, Loans, one_rail(), name_of);

TEST_P(Loans, AreFilledInPlaceAndSendNothingIfDropped) {
  Node node{config_for(GetParam())};
  Listener listener{node.subscriber("t")};
  Publisher publisher = node.publisher("t");
  {
    const Loan dropped = publisher.loan(10);
    EXPECT_TRUE(dropped);
    EXPECT_EQ(publisher.publish("blocked"), Status::kLoanOpen);
    EXPECT_EQ(publisher.loan(1).status(), Status::kLoanOpen);
  }
  Loan loan = publisher.loan(100);
  ASSERT_EQ(loan.bytes().size(), 100U);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(loan.bytes().data()) % 8, 0U);
  std::memcpy(loan.bytes().data(), "hello", 5);
  loan.shrink(5);
  EXPECT_EQ(loan.publish(), Status::kOk);
  EXPECT_EQ(loan.publish(), Status::kClosed);
  ASSERT_TRUE(listener.await_messages_or_losses(1));
  EXPECT_EQ(listener.texts, Texts{"hello"});
}

TEST_P(Loans, StayWritableWhenThePublisherCloses) {
  Node node{config_for(GetParam())};
  Publisher publisher = node.publisher("t");
  Loan loan = publisher.loan(8);
  EXPECT_TRUE(publisher.close(kPatience).ok());
  std::memset(loan.bytes().data(), 1, 8);
  EXPECT_EQ(loan.publish(), Status::kClosed);
  EXPECT_EQ(publisher.publish("late"), Status::kClosed);
  EXPECT_EQ(publisher.publish(bytes_of(payload(1, 1 << 20)), 1s), Status::kClosed);
}

}  // namespace
}  // namespace fanfare::test
