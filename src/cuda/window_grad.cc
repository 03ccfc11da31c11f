#include "cuda/window_call.h"

namespace poolkit::cuda {

KernelList<WindowCall> backward_window_kernels() { return {}; }

}  // namespace poolkit::cuda
