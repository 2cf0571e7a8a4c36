// Stands in for a wgpu-native whose version we do not support.
__attribute__((visibility("default"))) unsigned wgpuGetVersion(void) { return 0x1B000400; }
