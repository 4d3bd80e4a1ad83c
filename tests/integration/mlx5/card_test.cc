// That the stand-in card rejects what a real one would. The provider writes each request, and reads each verdict.
#include <gmock/gmock.h>

#include <cstring>

#include "tests/integration/mlx5/bare_pair.h"
#include "transport/mlx5/provider.h"

namespace fanfare::test {
namespace {

class Card : public testing::Test, protected BarePair {
 protected:
  using Statuses = std::vector<ibv_wc_status>;

  void post_send(bool signalled = true) {
    ibv_send_wr request{.sg_list = &data, .num_sge = 1, .opcode = opcode};
    request.send_flags = signalled ? IBV_SEND_SIGNALED : 0;
    request.wr.ud = {address.get(), number(), qkey};
    ibv_send_wr* refused = nullptr;
    ASSERT_EQ(ibv_post_send(queues().pair, &request, &refused), 0);
  }

  void post_receive() {
    ibv_recv_wr request{.sg_list = &room, .num_sge = 1};
    ibv_recv_wr* refused = nullptr;
    ASSERT_EQ(ibv_post_recv(queues().pair, &request, &refused), 0);
  }

  Statuses completions_on(ibv_cq* queue) {
    cards.step();
    Statuses statuses;
    for (ibv_wc completion{}; ibv_poll_cq(queue, 1, &completion) == 1;) statuses.push_back(completion.status);
    return statuses;
  }

  Statuses outcome_of_send() {
    post_send();
    return completions_on(queues().sent);
  }

  Statuses outcome_of_receive() {
    post_receive();
    post_send();
    return completions_on(queues().received);
  }

  verbs::Handle<ibv_ah, ibv_destroy_ah> address = own_address();
  ibv_sge data{reinterpret_cast<uintptr_t>(slab.data()), 100, queues().memory_key};
  ibv_sge room{reinterpret_cast<uintptr_t>(slab.receive_slots()[0]), 140, queues().memory_key};
  ibv_wr_opcode opcode = IBV_WR_SEND;
  uint32_t qkey = kQkey;
};

TEST_F(Card, CarriesASoundSendIntoAReceiveThatJustFits) {
  EXPECT_EQ(outcome_of_receive(), Statuses{IBV_WC_SUCCESS});
  EXPECT_EQ(completions_on(queues().sent), Statuses{IBV_WC_SUCCESS});
  EXPECT_THAT(cards.violations(), testing::IsEmpty());
}

TEST_F(Card, RejectsAWrongKeyAndFlushesWhatFollowsUntilItIsToldToGoOn) {
  ++data.lkey;
  post_send(false);
  --data.lkey;
  post_send(false);
  EXPECT_EQ(completions_on(queues().sent), (Statuses{IBV_WC_LOC_PROT_ERR, IBV_WC_WR_FLUSH_ERR}));
  EXPECT_THAT(cards.violations(), testing::ElementsAre("a send has the wrong key"));
  EXPECT_TRUE(pair.recover());
  EXPECT_EQ(outcome_of_send(), Statuses{IBV_WC_SUCCESS});
}

TEST_F(Card, RejectsASendThatEndsOutsideItsRegion) {
  data.addr += slab.size() - data.length + 1;
  EXPECT_EQ(outcome_of_send(), Statuses{IBV_WC_LOC_PROT_ERR});
}

TEST_F(Card, RejectsASendLongerThanTheMtu) {
  data.length = port.mtu() + 1;
  EXPECT_EQ(outcome_of_send(), Statuses{IBV_WC_LOC_LEN_ERR});
}

TEST_F(Card, RejectsAnOpcodeThatDatagramsLack) {
  opcode = IBV_WR_RDMA_WRITE;
  EXPECT_EQ(outcome_of_send(), Statuses{IBV_WC_LOC_QP_OP_ERR});
}

TEST_F(Card, DropsAndCountsAnotherQkey) {
  ++qkey;
  EXPECT_EQ(outcome_of_receive(), Statuses{});
  verbs::refresh(port);
  EXPECT_EQ(port.attributes.qkey_viol_cntr, 1U);
}

TEST_F(Card, FailsAReceiveThatIsTooShort) {
  --room.length;
  EXPECT_EQ(outcome_of_receive(), Statuses{IBV_WC_LOC_LEN_ERR});
}

TEST_F(Card, FailsAReceiveWithAWrongKey) {
  ++room.lkey;
  EXPECT_EQ(outcome_of_receive(), Statuses{IBV_WC_LOC_PROT_ERR});
}

TEST_F(Card, SendsNothingWithoutADoorbell) {
  post_send();
  const mlx5dv_qp layout = mlx5::layout_of(*queues().pair);
  std::memset(layout.bf.reg, 0, layout.bf.size);
  EXPECT_EQ(completions_on(queues().sent), Statuses{});
}

}  // namespace
}  // namespace fanfare::test
