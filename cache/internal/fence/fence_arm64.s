//go:build !purego

#include "textflag.h"

// func OrderLoads()
TEXT ·OrderLoads(SB), NOSPLIT, $0-0
	DMB $0x9 // ISHLD
	RET

// func OrderStores()
TEXT ·OrderStores(SB), NOSPLIT, $0-0
	DMB $0xb // ISH
	RET
