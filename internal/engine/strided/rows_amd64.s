//go:build !purego

#include "textflag.h"

// func moveRows(dst, src *byte, run, count, dstStride, srcStride int64)
TEXT ·moveRows(SB), NOSPLIT, $0-48
	MOVQ  dst+0(FP), DI
	MOVQ  src+8(FP), SI
	MOVQ  run+16(FP), DX
	MOVQ  count+24(FP), CX
	MOVQ  dstStride+32(FP), R8
	MOVQ  srcStride+40(FP), R9
	SUBQ  $32, DX // where a row's last step starts, which may overlap the one before
	MOVQ  R9, R10
	IMULQ CX, R10
	ADDQ  SI, R10 // the rows that follow these

row:
	XORQ AX, AX

step:
	PREFETCHT1 (R10)(AX*1)
	MOVOU      (SI)(AX*1), X0
	MOVOU      16(SI)(AX*1), X1
	MOVOU      X0, (DI)(AX*1)
	MOVOU      X1, 16(DI)(AX*1)
	ADDQ       $32, AX
	CMPQ       AX, DX
	JLT        step

	MOVOU (SI)(DX*1), X0
	MOVOU 16(SI)(DX*1), X1
	MOVOU X0, (DI)(DX*1)
	MOVOU X1, 16(DI)(DX*1)
	ADDQ  R8, DI
	ADDQ  R9, SI
	ADDQ  R9, R10
	DECQ  CX
	JNZ   row
	RET
