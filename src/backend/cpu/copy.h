#pragma once

#include "backend/cpu/workers.h"
#include "core/tensor_view.h"

namespace foothill::cpu {

// As Queue::CopyView.
void RunCopy(const TensorView& to, const TensorView& from, const Workers& workers);

}  // namespace foothill::cpu
