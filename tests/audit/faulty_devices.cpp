#include "audit/faulty_devices.h"

#include "array/array_data.h"
#include "support/devices.h"

namespace samebits::test {
namespace {

Device tampered(std::string_view real, const std::string& name, TamperedBackend::Tamper tamper) {
  return registry::register_device(
      name, std::make_unique<TamperedBackend>(*backend_named(real), name, std::move(tamper)));
}

void make_flush(std::string& text) {
  replace_all(text, "bitcast<f32>(bits ^", "bitcast<f32>(flush(bits) ^");
  replace_all(text, "fma(bitcast<f32>(a), bitcast<f32>(b), bitcast<f32>(c))",
              "fma(bitcast<f32>(flush(a)), bitcast<f32>(flush(b)), bitcast<f32>(flush(c)))");
  replace_all(text, "return bitcast<u32>(", "return flushed_bits(");
  text += R"(
    fn flush(x: u32) -> u32 { return select(x, x & 0x80000000u, (x & 0x7f800000u) == 0); }
    fn flushed_bits(x: f32) -> u32 { return flush(bitcast<u32>(x)); })";
}

}  // namespace

device::Backend* backend_named(std::string_view name) {
  for (const Device& device : devices_under_test()) {
    if (device.name() == name) return &detail::Access::state(device)->backend();
  }
  return nullptr;
}

Device wrong_subtraction() {
  static const Device device =
      tampered("cpu", "wrong-subtraction", [](std::string& text) { replace_all(text, "fsub", "fadd"); });
  return device;
}

Device wrong_when_fused() {
  static const Device device = tampered("cpu", "wrong-when-fused", [](std::string& text) {
    if (text.find("fmul") != std::string::npos) replace_all(text, "fsub", "fadd");
  });
  return device;
}

Device flushing() {
  static const Device device = tampered("webgpu", "flushing", make_flush);
  return device;
}

Device flushing_unnoticed() {
  static const Device device = tampered("webgpu", "flushing-unnoticed", [](std::string& text) {
    make_flush(text);
    replace_all(text, " * 2u;", " * 0u;");  // with which each check of an operand begins
  });
  return device;
}

}  // namespace samebits::test
