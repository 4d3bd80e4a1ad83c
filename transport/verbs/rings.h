// The two ways to drive a queue pair.
#pragma once

#include "transport/mlx5/receive_ring.h"
#include "transport/mlx5/send_ring.h"
#include "transport/verbs/receive_ring.h"
#include "transport/verbs/send_ring.h"

namespace fanfare::verbs {

struct ProviderRings {
  using Send = SendRing;
  using Receive = ReceiveRing;
};

// For `mlx5_direct`.
struct DirectRings {
  using Send = mlx5::SendRing;
  using Receive = mlx5::ReceiveRing;
};

}  // namespace fanfare::verbs
