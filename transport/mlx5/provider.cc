#include "transport/mlx5/provider.h"

#include <dlfcn.h>
#include <fanfare/error.h>

#include "transport/mlx5/mmio.h"

namespace fanfare::mlx5 {
namespace {

// Null unless libibverbs has loaded the library, which it does for good before it lists such a device.
template <class Function>
Function* find_in_provider(const char* name, const char* version) {
  void* library = ::dlopen("libmlx5.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr) return nullptr;
  void* found = ::dlvsym(library, name, version);
  ::dlclose(library);
  return reinterpret_cast<Function*>(found);
}

void describe(mlx5dv_obj objects, mlx5dv_obj_type type) {
  static const auto init_obj = find_in_provider<decltype(mlx5dv_init_obj)>("mlx5dv_init_obj", "MLX5_1.2");
  if (init_obj == nullptr || init_obj(&objects, type) != 0) {
    throw Error("libmlx5 does not tell where the adapter's queues are. Remove `mlx5_direct`");
  }
}

}  // namespace

bool has_direct_queues(ibv_device& device) {
  const auto is_supported = find_in_provider<decltype(mlx5dv_is_supported)>("mlx5dv_is_supported", "MLX5_1.8");
  return kProcessorIsSupported && is_supported != nullptr && is_supported(&device);
}

mlx5dv_qp layout_of(ibv_qp& pair) {
  mlx5dv_qp layout{};
  describe({.qp = {&pair, &layout}}, MLX5DV_OBJ_QP);
  // Signatures, with which every request would have to be sealed, make a receive longer than its one pointer.
  if (layout.sq.stride != kBlockBytes || layout.rq.stride != sizeof(mlx5_wqe_data_seg)) {
    throw Error("libmlx5 has laid out the queues in an unknown way. Unset MLX5_QP_SIGNATURE, or remove `mlx5_direct`");
  }
  return layout;
}

mlx5dv_cq layout_of(ibv_cq& queue) {
  mlx5dv_cq layout{};
  describe({.cq = {&queue, &layout}}, MLX5DV_OBJ_CQ);
  return layout;
}

mlx5_wqe_av* address_vector_of(ibv_ah& handle) {
  mlx5dv_ah layout{};
  describe({.ah = {&handle, &layout}}, MLX5DV_OBJ_AH);
  return layout.av;
}

}  // namespace fanfare::mlx5
