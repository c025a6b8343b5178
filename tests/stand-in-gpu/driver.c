// A stand-in for NVIDIA's libcuda.so.1, with the calls by which tchrec asks for a card's memory.
#include <stdlib.h>

int cuInit(unsigned flags) { return 0; }

int cuDeviceGet(int* device, int ordinal) {
    *device = ordinal;
    return 0;
}

int cuDeviceTotalMem_v2(size_t* bytes, int device) {
    const char* given = getenv("STAND_IN_TOTAL_BYTES");
    *bytes = given ? strtoull(given, NULL, 10) : 16000000000;
    return 0;
}
