// Stands in for glibc's header, so that int64_t is long long and differs from ssize_t, as on macOS.
#pragma once

#include <bits/types.h>

typedef __int8_t int8_t;
typedef __int16_t int16_t;
typedef __int32_t int32_t;
typedef long long int64_t;
