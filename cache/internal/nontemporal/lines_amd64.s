//go:build !purego && !race

#include "textflag.h"

// func copyLines(destination, source []byte)
TEXT ·copyLines(SB), NOSPLIT, $0-48
	MOVQ destination_base+0(FP), DI
	MOVQ source_base+24(FP), SI
	MOVQ source_len+32(FP), CX

loop:
	MOVOU  (SI), X0
	MOVOU  16(SI), X1
	MOVOU  32(SI), X2
	MOVOU  48(SI), X3
	MOVNTO X0, (DI)
	MOVNTO X1, 16(DI)
	MOVNTO X2, 32(DI)
	MOVNTO X3, 48(DI)
	ADDQ   $64, SI
	ADDQ   $64, DI
	SUBQ   $64, CX
	JG     loop

	// Non-temporal stores are weakly ordered.
	SFENCE
	RET
