//go:build !purego && !go1.28

#include "textflag.h"
#include "go_asm.h"

// LOAD_BOUNDS sets R8 to minus the bottom of the goroutine's stack, and R9 to the
// highest offset from there at which a whole frame record fits.
#define LOAD_BOUNDS \
	MOVQ (TLS), AX \
	MOVQ 0(AX), R8 \
	MOVQ 8(AX), R9 \
	NEGQ R8        \
	LEAQ -16(R9)(R8*1), R9

// CHECK_BOUNDS jumps to done unless SI is within the bounds.
#define CHECK_BOUNDS \
	LEAQ (SI)(R8*1), BX \
	CMPQ BX, R9         \
	JHI  done

// func walk(pcs []uintptr) int
TEXT ·walk(SB), NOSPLIT|NOFRAME, $0-32
	LOAD_BOUNDS
	MOVQ pcs_base+0(FP), DI
	MOVQ BP, SI
	XORL AX, AX

next:
	CMPQ AX, pcs_len+8(FP)
	JGE  done
	CHECK_BOUNDS
	MOVQ 8(SI), BX
	MOVQ 0(SI), SI
	MOVQ BX, (DI)(AX*8)
	INCQ AX
	JMP  next

done:
	MOVQ AX, ret+24(FP)
	RET

// func hashStack(depth int) uint64
TEXT ·hashStack(SB), NOSPLIT|NOFRAME, $0-16
	LOAD_BOUNDS
	MOVQ  depth+0(FP), CX
	MOVQ  $const_hashMultiplier, DX
	MOVQ  BP, SI
	XORL  AX, AX
	TESTQ CX, CX
	JLE   done

next:
	CHECK_BOUNDS
	XORQ  8(SI), AX
	MOVQ  0(SI), SI
	IMULQ DX, AX
	DECQ  CX
	JNE   next

done:
	MOVQ AX, ret+8(FP)
	RET

// func GoroutineID() uint64
TEXT ·GoroutineID(SB), NOSPLIT|NOFRAME, $0-8
	MOVQ (TLS), AX
	MOVQ 152(AX), AX
	MOVQ AX, ret+0(FP)
	RET
