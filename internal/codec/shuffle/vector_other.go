//go:build !amd64 || purego

package shuffle

func interleaveVector([]byte, [][]byte) int { return 0 }

func transposeBitsVector([]byte) int { return 0 }
