package e2e

import (
	"io"
	"net/http"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
)

// A Reply is the head of an HTTP response.
type Reply struct {
	Status int
	Header http.Header
}

// Fetch makes a request with headers given as name, value, name, value.
func Fetch(t testing.TB, method, url string, headers ...string) (Reply, string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, nil)
	testenv.Check(t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	testenv.Check(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	testenv.Check(t, err)
	return Reply{response.StatusCode, response.Header}, string(body)
}
