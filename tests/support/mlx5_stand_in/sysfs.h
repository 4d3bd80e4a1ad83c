// The files by which libibverbs finds devices and reads their addresses, in a temporary folder.
#pragma once

#include "tests/support/mlx5_stand_in/model.h"

namespace fanfare::stand_in {

// Points libibverbs at the folder, which is empty of devices afterwards. The library asks only once in a process.
void reset_sysfs();

void describe_in_sysfs(const AdapterState& adapter);
void list_in_sysfs(const AdapterState& adapter, bool listed);

}  // namespace fanfare::stand_in
