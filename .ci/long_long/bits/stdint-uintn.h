// Stands in for glibc's header, so that uint64_t differs from size_t, as on macOS.
#pragma once

#include <bits/types.h>

typedef __uint8_t uint8_t;
typedef __uint16_t uint16_t;
typedef __uint32_t uint32_t;
typedef unsigned long long uint64_t;
