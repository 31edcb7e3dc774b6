package objects

const (
	// minPartSize is a multiple of Google's 256 KiB and above S3's 5 MiB.
	minPartSize = 8 << 20
	// growthSteps is how often the size of parts doubles, at most, in an object
	// that outgrows its expected size.
	growthSteps = 10
)

// Limits are the bounds of a service on writes.
type Limits struct {
	// RequestSize is the most bytes that one put or one part may hold.
	RequestSize int64
	// Parts is the most parts that an object may have, or zero for any number.
	Parts int
}

// partSize returns the size of a part, counted from 1, of an object that is
// expected to have that many bytes, or zero if that is unknown.
//
// Cloudflare R2 requires all parts but the last to be of one size, so the size
// is chosen for the object to fit in four fifths of the parts allowed. Only an
// object that turns out to be larger gets growing parts in the last fifth.
func (l Limits) partSize(number int, expected int64) int64 {
	if l.Parts == 0 {
		return minPartSize
	}
	equalParts := l.Parts * 4 / 5
	multiple := (expected-1)/int64(equalParts)/minPartSize + 1
	size := min(multiple*minPartSize, l.RequestSize)
	if number > equalParts {
		size <<= 1 + (min(number, l.Parts)-equalParts-1)*growthSteps/(l.Parts-equalParts)
	}
	return min(size, l.RequestSize)
}
