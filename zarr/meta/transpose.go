package meta

import (
	"fmt"
	"slices"
)

// TransposeOrder returns the permutation of rank axes in a transpose codec's configuration.
func TransposeOrder(config Object, rank int) ([]int, error) {
	identity := make([]int, rank)
	for axis := range identity {
		identity[axis] = axis
	}
	switch config.Value("order") { // early v3 writers used v2's letters
	case "F":
		slices.Reverse(identity)
		return identity, nil
	case "C":
		return identity, nil
	}
	var order []int
	if err := config.Require("order", &order); err != nil {
		return nil, err
	}
	if !slices.Equal(slices.Sorted(slices.Values(order)), identity) {
		return nil, fmt.Errorf("the order %v is not a permutation of %d axes", order, rank)
	}
	return order, nil
}
