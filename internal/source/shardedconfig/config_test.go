package shardedconfig_test

import (
	"context"
	"encoding/json"
	"path/filepath"
	"testing"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/source"
	"github.com/zarrfs/zarrfs/internal/source/shardedconfig"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/store"
)

func TestDescribe(t *testing.T) {
	const group = `{"zarr_format": 2}`
	budget := cache.New(cache.Options{})
	defer budget.Close()
	load := func(ctx context.Context, at location.Location) (*source.Source, error) {
		return source.Load(ctx, string(at), source.Options{Cache: budget})
	}
	folder := testenv.WriteFiles(t, t.TempDir(), map[string]string{
		"base/.zgroup": group, "base/rainfall/.zgroup": group, "part/.zgroup": group, "part/file": "in the part",
		"v3/zarr.json":  `{"zarr_format": 3, "node_type": "group"}`,
		"good.yaml":     "{zarrfs: 1, base: base, mounts: {people: part}}",
		"prefix.yaml":   "{zarrfs: 1, base: base, mounts: {rain: part}}",
		"baseless.yaml": "{zarrfs: 1, mounts: {people: part}}",
		"v3.yaml":       "{zarrfs: 1, base: v3, mounts: {people: part}}",
	})
	open := func(name string) *source.Source {
		return testenv.Must(load(t.Context(), location.Location(filepath.Join(folder, name))))
	}

	for name, want := range map[string]string{
		"base": "no composite", "prefix.yaml": `would look for "rainfall"`, "baseless.yaml": "needs a base", "v3.yaml": "Zarr v3",
	} {
		_, err := shardedconfig.Describe(t.Context(), open(name), load)
		testenv.WantFailure(t, err, want)
	}

	config := testenv.Must(shardedconfig.Describe(t.Context(), open("good.yaml"), load))
	testenv.WriteFiles(t, folder, map[string][]byte{"config.json": testenv.Must(json.Marshal(config))})
	_, data, err := store.ReadFile(t.Context(), open("config.json").Root, "people/file", 100)
	if config.Name != "ShardedStore" || string(data) != "in the part" {
		t.Errorf("the configuration of a %s gives %q, %v", config.Name, data, err)
	}
}
