package azure_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/azure"
)

// A small server stands in for Azure's here.
func Example() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/container/a.zarr/c/0" || r.URL.Query().Get("sig") != "signature" {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("ETag", `"1"`)
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader("chunk"))
	}))
	defer server.Close()

	client := azure.New(azure.Options{ConnectionString: "BlobEndpoint=" + server.URL + ";SharedAccessSignature=sig=signature"})
	dir, err := client.Dir("az://container/a.zarr")
	if err != nil {
		panic(err)
	}
	_, data, err := store.ReadFile(context.Background(), dir, "c/0", 100)
	fmt.Println(string(data), err)
	// Output: chunk <nil>
}
