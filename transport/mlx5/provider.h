// What libmlx5 tells of the objects that it has made. Control side.
#pragma once

#include <infiniband/mlx5dv.h>

namespace fanfare::mlx5 {

// Whether libmlx5 drives the device, on a processor whose barriers are known. The rest may be asked only if so.
bool has_direct_queues(ibv_device& device);

// Each throws Error. Afterwards the provider's own calls must neither post to the queue nor poll it.
mlx5dv_qp layout_of(ibv_qp& pair);
mlx5dv_cq layout_of(ibv_cq& queue);

// It lives as long as the handle.
mlx5_wqe_av* address_vector_of(ibv_ah& handle);

}  // namespace fanfare::mlx5
