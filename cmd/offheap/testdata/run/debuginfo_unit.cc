#define SECOND_UNIT
#include "debuginfo.cc"
