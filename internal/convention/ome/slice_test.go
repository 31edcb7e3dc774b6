package ome

import (
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

func TestKeepLevels(t *testing.T) {
	const whole = `"multiscales":[{"datasets":[{"path":"./0"},{"path":"1"}]},{"datasets":[{"path":"0"}]}],"omero":{}`
	for kept, want := range map[string]string{
		"0":    `"multiscales":[{"datasets":[{"path":"./0"}]},{"datasets":[{"path":"0"}]}],"omero":{}`,
		"1":    `"multiscales":[{"datasets":[{"path":"1"}]}],"omero":{}`,
		"none": "",
	} {
		for _, around := range [][2]string{{"{", "}"}, {`{"ome":{`, `},"other":1}`}} {
			parse := func(text string) meta.Object {
				return testenv.Must(meta.ParseObject([]byte(around[0] + text + around[1])))
			}
			if got := KeepLevels(parse(whole), func(level string) bool { return level == kept }); !got.Equal(parse(want)) {
				t.Errorf("with %s: got %s", kept, meta.Marshal(got))
			}
		}
	}
}

func TestCover(t *testing.T) {
	base := Level{Scale: []float64{0.1}, Translation: []float64{0}}
	for _, c := range []struct {
		translation float64
		cut, want   [2]int64
	}{
		{0, [2]int64{6, 12}, [2]int64{2, 4}},   // corners that line up
		{0.1, [2]int64{6, 12}, [2]int64{2, 4}}, // the same, said by centres
		{0.1, [2]int64{5, 13}, [2]int64{1, 5}},
		{0.4, [2]int64{0, 12}, [2]int64{0, 3}},
		{0, [2]int64{7, 7}, [2]int64{2, 2}},
		{0, [2]int64{24, 99}, [2]int64{8, 10}},
	} {
		level := Level{Scale: []float64{0.3}, Translation: []float64{c.translation}}
		if start, stop := level.Cover(base, 0, 10, c.cut[0], c.cut[1]); [2]int64{start, stop} != c.want {
			t.Errorf("%+v: got %d to %d", c, start, stop)
		}
	}
}
