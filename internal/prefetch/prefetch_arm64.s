//go:build !purego && !go1.28

#include "textflag.h"

// func prefetchLine(address uintptr)
TEXT ·prefetchLine(SB), NOSPLIT, $0-8
	MOVD address+0(FP), R0
	PRFM (R0), PLDL1KEEP
	RET

// func prefetchBatch(addresses *uintptr, count int)
TEXT ·prefetchBatch(SB), NOSPLIT, $0-16
	MOVD addresses+0(FP), R0
	MOVD count+8(FP), R1
	CBZ  R1, done

loop:
	MOVD.P 8(R0), R2
	PRFM   (R2), PLDL1KEEP
	PRFM   40(R2), PLDL1KEEP
	SUB    $1, R1
	CBNZ   R1, loop

done:
	RET

// func prefetchForWrite(addresses *uintptr, count int)
TEXT ·prefetchForWrite(SB), NOSPLIT, $0-16
	MOVD addresses+0(FP), R0
	MOVD count+8(FP), R1
	CBZ  R1, done

loop:
	MOVD.P 8(R0), R2
	PRFM   (R2), PSTL1KEEP
	SUB    $1, R1
	CBNZ   R1, loop

done:
	RET
