//go:build !purego

#include "textflag.h"

// Each turn of a loop interleaves 32 bytes of every plane. The unpack
// instructions work within 16-byte lanes, so the low lanes of the results are
// the first half of the output and the high lanes are the second.

// A slice header takes 24 bytes, of which the first 8 point to the data.
#define PLANE(n, reg) MOVQ (24*n)(SI), reg

#define ZIP1(a, b, low, high) VPUNPCKLBW b, a, low; VPUNPCKHBW b, a, high
#define ZIP2(a, b, low, high) VPUNPCKLWD b, a, low; VPUNPCKHWD b, a, high
#define ZIP4(a, b, low, high) VPUNPCKLDQ b, a, low; VPUNPCKHDQ b, a, high

// STORE writes the low lanes of a and b at first, and their high lanes at second.
#define STORE(a, b, first, second) \
	VPERM2I128 $0x20, b, a, Y12; \
	VPERM2I128 $0x31, b, a, Y13; \
	VMOVDQU    Y12, first(DI);   \
	VMOVDQU    Y13, second(DI)

// ZIP_FOUR interleaves four planes into a, b, c and d.
#define ZIP_FOUR(p0, p1, p2, p3, a, b, c, d) \
	VMOVDQU (p0)(AX*1), a;   \
	VMOVDQU (p1)(AX*1), b;   \
	VMOVDQU (p2)(AX*1), c;   \
	VMOVDQU (p3)(AX*1), d;   \
	ZIP1(a, b, Y8, Y9);      \
	ZIP1(c, d, Y10, Y11);    \
	ZIP2(Y8, Y10, a, b);     \
	ZIP2(Y9, Y11, c, d)

#define NEXT(written) \
	ADDQ $written, DI; \
	ADDQ $32, AX;      \
	CMPQ AX, CX

// func interleave2(dst *byte, planes *[]byte, count int)
TEXT ·interleave2(SB), NOSPLIT, $0-24
	MOVQ dst+0(FP), DI
	MOVQ planes+8(FP), SI
	MOVQ count+16(FP), CX
	PLANE(0, R8)
	PLANE(1, R9)
	XORQ AX, AX

loop:
	VMOVDQU (R8)(AX*1), Y0
	VMOVDQU (R9)(AX*1), Y1
	ZIP1(Y0, Y1, Y2, Y3)
	STORE(Y2, Y3, 0, 32)
	NEXT(64)
	JB loop
	VZEROUPPER
	RET

// func interleave4(dst *byte, planes *[]byte, count int)
TEXT ·interleave4(SB), NOSPLIT, $0-24
	MOVQ dst+0(FP), DI
	MOVQ planes+8(FP), SI
	MOVQ count+16(FP), CX
	PLANE(0, R8)
	PLANE(1, R9)
	PLANE(2, R10)
	PLANE(3, R11)
	XORQ AX, AX

loop:
	ZIP_FOUR(R8, R9, R10, R11, Y0, Y1, Y2, Y3)
	STORE(Y0, Y1, 0, 64)
	STORE(Y2, Y3, 32, 96)
	NEXT(128)
	JB loop
	VZEROUPPER
	RET

// func interleave8(dst *byte, planes *[]byte, count int)
TEXT ·interleave8(SB), NOSPLIT, $0-24
	MOVQ dst+0(FP), DI
	MOVQ planes+8(FP), SI
	MOVQ count+16(FP), CX
	PLANE(0, R8)
	PLANE(1, R9)
	PLANE(2, R10)
	PLANE(3, R11)
	PLANE(4, R12)
	PLANE(5, R13)
	PLANE(6, BX)
	PLANE(7, DX)
	XORQ AX, AX

loop:
	ZIP_FOUR(R8, R9, R10, R11, Y0, Y1, Y2, Y3)
	ZIP_FOUR(R12, R13, BX, DX, Y4, Y5, Y6, Y7)
	ZIP4(Y0, Y4, Y8, Y9)
	STORE(Y8, Y9, 0, 128)
	ZIP4(Y1, Y5, Y8, Y9)
	STORE(Y8, Y9, 32, 160)
	ZIP4(Y2, Y6, Y8, Y9)
	STORE(Y8, Y9, 64, 192)
	ZIP4(Y3, Y7, Y8, Y9)
	STORE(Y8, Y9, 96, 224)
	NEXT(256)
	JB loop
	VZEROUPPER
	RET

#define BROADCAST(value, reg) \
	MOVQ         $value, AX; \
	VMOVQ        AX, X0;     \
	VPBROADCASTQ X0, reg

// EXCHANGE swaps the bits of Y0 that mask selects with those distance above.
#define EXCHANGE(distance, mask) \
	VPSRLQ $distance, Y0, Y1; \
	VPXOR  Y0, Y1, Y1;        \
	VPAND  mask, Y1, Y1;      \
	VPXOR  Y1, Y0, Y0;        \
	VPSLLQ $distance, Y1, Y1; \
	VPXOR  Y1, Y0, Y0

// func transposeMatrices(data *byte, size int)
TEXT ·transposeMatrices(SB), NOSPLIT, $0-16
	MOVQ data+0(FP), DI
	MOVQ size+8(FP), CX
	BROADCAST(0x00aa00aa00aa00aa, Y2)
	BROADCAST(0x0000cccc0000cccc, Y3)
	BROADCAST(0x00000000f0f0f0f0, Y4)
	XORQ AX, AX

loop:
	VMOVDQU (DI), Y0
	EXCHANGE(7, Y2)
	EXCHANGE(14, Y3)
	EXCHANGE(28, Y4)
	VMOVDQU Y0, (DI)
	NEXT(32)
	JB loop
	VZEROUPPER
	RET
