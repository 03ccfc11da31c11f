#include "graph/runtime/uploads.h"

namespace poolkit::graph {

Status Uploads::move_constants(Program& program, Device device, void* stream) {
  const std::lock_guard lock(mutex_);
  std::erase_if(uploads_, [](const auto& entry) { return entry.second.expired(); });
  for (Step& step : program.steps) {
    if (!step.constant) continue;
    std::weak_ptr<const Upload>& known = uploads_[step.constant.get()];
    std::shared_ptr<const Upload> upload = known.lock();
    if (!upload) {
      auto copy = Tensor::copy_of(*step.constant, device, stream);
      if (!copy.ok()) return name_node_in(std::move(copy).status(), step.name, *step.operation);
      known = upload =
          std::make_shared<const Upload>(Upload{step.constant, std::move(copy).value()});
    }
    step.constant = {upload, &upload->copy};
  }
  return {};
}

}  // namespace poolkit::graph
