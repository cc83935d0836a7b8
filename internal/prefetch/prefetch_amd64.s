//go:build !purego && !go1.28

#include "textflag.h"

// func prefetchLine(address uintptr)
TEXT ·prefetchLine(SB), NOSPLIT, $0-8
	MOVQ       address+0(FP), AX
	PREFETCHT0 (AX)
	RET

// func prefetchBatch(addresses *uintptr, count int)
TEXT ·prefetchBatch(SB), NOSPLIT, $0-16
	MOVQ addresses+0(FP), SI
	MOVQ count+8(FP), CX
	JMP  test

loop:
	MOVQ       (SI), AX
	PREFETCHT0 (AX)
	PREFETCHT0 40(AX)
	ADDQ       $8, SI

test:
	DECQ CX
	JGE  loop
	RET

// func prefetchForWrite(addresses *uintptr, count int)
TEXT ·prefetchForWrite(SB), NOSPLIT, $0-16
	MOVQ addresses+0(FP), SI
	MOVQ count+8(FP), CX
	JMP  test

loop:
	MOVQ (SI), AX
	BYTE $0x0f; BYTE $0x0d; BYTE $0x08 // PREFETCHW (AX), which the assembler lacks
	ADDQ $8, SI

test:
	DECQ CX
	JGE  loop
	RET
