// As much of an NVRTC as it takes to choose one. The build defines MAJOR, MINOR, OLDEST and NEWEST.
#pragma GCC visibility push(default)

int nvrtcVersion(int* major, int* minor) {
  *major = MAJOR;
  *minor = MINOR;
  return 0;
}

int nvrtcGetNumSupportedArchs(int* count) {
  *count = NEWEST - OLDEST + 1;
  return 0;
}

int nvrtcGetSupportedArchs(int* architectures) {
  for (int each = OLDEST; each <= NEWEST; ++each) *architectures++ = each;
  return 0;
}
