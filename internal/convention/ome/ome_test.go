package ome_test

import (
	"fmt"
	"testing"

	"github.com/zarrfs/zarrfs/internal/convention/ome"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

func ExampleParse() {
	attributes, _ := meta.ParseObject([]byte(`{"ome": {"version": "0.5", "multiscales": [{
		"axes": [{"name": "y", "unit": "micrometer"}, {"name": "x", "unit": "micrometer"}],
		"datasets": [{"path": "0", "coordinateTransformations": [{"type": "scale", "scale": [0.5, 0.25]}]}]}]}}`))
	images, _ := ome.Parse(attributes)
	fmt.Println(images[0].Levels[0].From([]int64{100, 100}).Translation, images[0].Axes[0].Unit)
	// Output: [50 25] micrometer
}

// documents has attributes, and how their images print.
func documents() map[string]string {
	const steps = `{"type":"scale","scale":[2]},{"type":"translation","translation":[1]}`
	return map[string]string{
		`{}`:                            "[]",
		`{"multiscales":{"layout":[]}}`: "[]",
		`{"multiscales":[{"axes":[]}]}`: `invalid OME "multiscales": it has no "datasets"`,
		`{"multiscales":[{"axes":["x"],"datasets":[{"path":"./0/"}]}],"omero":{"channels":[{"label":"a","color":"#0102ff"},{"color":7}]}}`: "[{ [{x  }] [{0 [1] [0]}] [{a [1 2 255]} { []}]}]",
		`{"multiscales":[{"axes":["x"],"datasets":[{"path":"0","coordinateTransformations":[` + steps + `]}],
			"coordinateTransformations":[{"type":"scale","scale":[10]}]}]}`: "[{ [{x  }] [{0 [20] [10]}] []}]",
		`{"multiscales":[{"axes":["x"],"datasets":[{"path":"0","coordinateTransformations":[{"type":"scale","path":"s"}]}]}]}`: "[{ [{x  }] [{0 [] []}] []}]",
		`{"ome":{"multiscales":[{"coordinateSystems":[{"name":"world","axes":[{"name":"u"}]},{"name":"own","axes":[{"name":"x"}]}],
			"datasets":[{"path":"0","coordinateTransformations":[{"type":"sequence","output":{"name":"own"},"transformations":[` + steps + `]}]}],
			"coordinateTransformations":[{"type":"scale","scale":[10],"output":"world"}]}]}}`: "[{ [{x  }] [{0 [2] [1]}] []}]",
	}
}

func TestParse(t *testing.T) {
	for text, want := range documents() {
		attributes, err := meta.ParseObject([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		images, err := ome.Parse(attributes)
		got := fmt.Sprint(images)
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for text := range documents() {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		attributes, _ := meta.ParseObject(text)
		images, _ := ome.Parse(attributes)
		for _, image := range images {
			if level := image.Levels[0]; level.Scale != nil && (len(level.Scale) != len(image.Axes) || len(level.Translation) != len(image.Axes)) {
				t.Errorf("%+v", image)
			}
		}
	})
}
