// Runs one launch on AArch64 Linux with no C library. It reads an image of the launch from standard input,
// and writes it back. The image starts with a Header; every other field of that is a byte offset into the
// image.

typedef long Word;

struct Header {
  Word size, groups, pointer_count;
  Word pointers, scratch, parameters, shared, fault;
};

void samebits_kernel(char** buffers, char* parameters, char** scratch, char* shared, char* fault, Word first,
                     Word end, Word groups);

enum { kRead = 63, kWrite = 64, kExit = 93 };

static Word system_call(Word number, Word a, Word b, Word c) {
  register Word x8 __asm__("x8") = number;
  register Word x0 __asm__("x0") = a;
  register Word x1 __asm__("x1") = b;
  register Word x2 __asm__("x2") = c;
  __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2) : "memory");
  return x0;
}

static void transfer(Word direction, Word file, char* bytes, Word size) {
  while (size > 0) {
    const Word moved = system_call(direction, file, (Word)bytes, size);
    if (moved <= 0) system_call(kExit, 1, 0, 0);
    bytes += moved;
    size -= moved;
  }
}

void* memset(void* destination, int byte, unsigned long size) {
  for (unsigned long i = 0; i < size; ++i) ((volatile char*)destination)[i] = (char)byte;
  return destination;
}

static _Alignas(64) char image[1 << 26];

void _start(void) {
  const struct Header* header = (const struct Header*)image;
  transfer(kRead, 0, image, sizeof *header);
  transfer(kRead, 0, image + sizeof *header, header->size - (Word)sizeof *header);
  char** pointers = (char**)(image + header->pointers);
  for (Word i = 0; i < header->pointer_count; ++i) pointers[i] = image + (Word)pointers[i];
  samebits_kernel(pointers, image + header->parameters, (char**)(image + header->scratch),
                  image + header->shared, image + header->fault, 0, header->groups, header->groups);
  transfer(kWrite, 1, image, header->size);
  system_call(kExit, 0, 0, 0);
}
