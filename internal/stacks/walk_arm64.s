//go:build !purego && !go1.28

#include "textflag.h"
#include "go_asm.h"

// LOAD_BOUNDS sets R2 and R3 to the lowest and the highest address at which a whole
// frame record fits in the goroutine's stack.
#define LOAD_BOUNDS \
	LDP (g), (R2, R3) \
	SUB $16, R3

// CHECK_BOUNDS jumps to done unless R5 is within the bounds.
#define CHECK_BOUNDS \
	CMP R2, R5 \
	BLO done   \
	CMP R3, R5 \
	BHI done

// func walk(pcs []uintptr) int
TEXT ·walk(SB), NOSPLIT|NOFRAME, $0-32
	LOAD_BOUNDS
	MOVD pcs_base+0(FP), R4
	MOVD pcs_len+8(FP), R1
	MOVD R29, R5
	MOVD ZR, R0

next:
	CMP  R1, R0
	BGE  done
	CHECK_BOUNDS
	MOVD 8(R5), R6
	MOVD 0(R5), R5
	MOVD R6, (R4)(R0<<3)
	ADD  $1, R0
	B    next

done:
	MOVD R0, ret+24(FP)
	RET

// func hashStack(depth int) uint64
TEXT ·hashStack(SB), NOSPLIT|NOFRAME, $0-16
	LOAD_BOUNDS
	MOVD depth+0(FP), R1
	MOVD $const_hashMultiplier, R4
	MOVD R29, R5
	MOVD ZR, R0

next:
	SUBS $1, R1
	BLT  done
	CHECK_BOUNDS
	MOVD 8(R5), R6
	MOVD 0(R5), R5
	EOR  R6, R0
	MUL  R4, R0
	B    next

done:
	MOVD R0, ret+8(FP)
	RET

// func GoroutineID() uint64
TEXT ·GoroutineID(SB), NOSPLIT|NOFRAME, $0-8
	MOVD 152(g), R0
	MOVD R0, ret+0(FP)
	RET
