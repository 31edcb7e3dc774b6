package location

import (
	"cmp"
	"strings"
)

// The formats that a location can be labelled with.
const (
	Precomputed = "precomputed"
	N5          = "n5"
)

// CutFormat removes the label with which Neuroglancer and CloudVolume name the format of
// what is at a location, and returns that format or "". The label is a prefix, as in
// precomputed://gs://bucket/volume, or a suffix, as in gs://bucket/volume/|neuroglancer-precomputed:.
func CutFormat(written string) (rest, format string) {
	for _, label := range []struct{ format, suffix string }{{Precomputed, "|neuroglancer-precomputed:"}, {N5, "|n5:"}} {
		scheme, rest, _ := strings.Cut(written, separator)
		isLabelled := strings.EqualFold(scheme, label.format) && rest != ""
		if !isLabelled {
			var below string
			rest, below, isLabelled = strings.Cut(written, label.suffix)
			if isLabelled && below != "" {
				rest = strings.TrimSuffix(rest, "/") + "/" + below
			}
		}
		if isLabelled {
			return cmp.Or(strings.TrimPrefix(rest, "file"+separator), "."), label.format
		}
	}
	return written, ""
}
