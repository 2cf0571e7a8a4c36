#include "device/driver/compiler.h"

#include <memory>

#include "core/fail.h"
#include "core/float_mode.h"

namespace samebits::device::driver {

Compiler::Compiler(const SharedLibrary& library, std::string_view prefix, std::string_view code,
                   std::vector<std::string> options)
    : prefix_(prefix), options_(std::move(options)) {
  const auto bind = [&](auto& entry, const auto&... name) {
    library.bind(entry, cat(prefix, name...).c_str());
  };
  bind(create_, "CreateProgram");
  bind(compile_, "CompileProgram");
  bind(destroy_, "DestroyProgram");
  bind(error_text_, "GetErrorString");
  bind(log_.size, "GetProgramLogSize");
  bind(log_.bytes, "GetProgramLog");
  bind(binary_.size, "Get", code, "Size");
  bind(binary_.bytes, "Get", code);

  Status (*version)(int*, int*) = nullptr;
  bind(version, "Version");
  auto& [major, minor] = version_;
  version(&major, &minor);
  name_ = cat(prefix, ' ', major, '.', minor);
}

std::string Compiler::Output::of(Handle program) const {
  std::size_t count = 0;
  if (size(program, &count) != kSuccess) return {};
  std::string text(count, '\0');
  return count != 0 && bytes(program, text.data()) == kSuccess ? text : std::string();
}

void Compiler::add_workaround(const SharedLibrary& library, const Workaround& workaround) {
  workaround_ = workaround;
  library.bind(assembly_.size, cat(prefix_, "Get", workaround.assembly, "Size").c_str());
  library.bind(assembly_.bytes, cat(prefix_, "Get", workaround.assembly).c_str());
}

std::string Compiler::compile(const std::string& source) const {
  Result result = run(source, nullptr);
  if (result.needs_workaround) result = run(source, workaround_.option);
  return std::move(result.binary);
}

Compiler::Result Compiler::run(const std::string& source, const char* extra_option) const {
  const StandardFloatMode mode;  // the compiler folds constants on this thread
  Handle program = nullptr;
  Status status = create_(&program, source.c_str(), "samebits_kernel", 0, nullptr, nullptr);
  if (status != kSuccess) fail<KernelError>(name_, " did not take the kernel: ", error_text_(status));
  const std::unique_ptr<Handle, Status (*)(Handle*)> destroyer(&program, destroy_);

  std::vector<const char*> options;
  options.reserve(options_.size() + 1);
  for (const std::string& option : options_) options.push_back(option.c_str());
  if (extra_option != nullptr) options.push_back(extra_option);
  status = compile_(program, static_cast<int>(options.size()), options.data());
  std::string binary = status == kSuccess ? binary_.of(program) : std::string();
  if (binary.empty()) {
    const std::string log = log_.of(program);
    fail<KernelError>(name_, " could not compile the kernel (", error_text_(status), "):\n",
                      log.substr(0, log.find('\0')));
  }
  return {std::move(binary),
          workaround_.is_needed != nullptr && workaround_.is_needed(assembly_.of(program))};
}

}  // namespace samebits::device::driver
