package remote

import (
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/zarrfs/zarrfs/internal/sys/option"
)

func parseHeaders(lines []string) (http.Header, error) {
	header := http.Header{}
	for i, line := range lines {
		name, value, found := strings.Cut(line, ":")
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		if !found || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			// It is not quoted, because it may hold a secret.
			return nil, option.Errorf(`--header number %d is not one line of the form "Name: value"`, i+1)
		}
		name = http.CanonicalHeaderKey(name)
		if name == "Range" || strings.HasPrefix(name, "If-") {
			return nil, option.Errorf("--header cannot set %s, which would change what is read", name)
		}
		header.Add(name, value)
	}
	return header, nil
}

var errAnonymousPayer = option.Errorf("--requester-pays needs credentials to bill, so it cannot go with --anonymous")

func checkOptions(options Options) error {
	if options.Anonymous && options.Billing.RequesterPays {
		return errAnonymousPayer
	}
	if options.Timeout < 0 {
		return option.Errorf("--timeout is %v, and must be positive", options.Timeout)
	}
	for _, status := range options.AbsentStatus {
		refusal := status/100 == 4 && status != http.StatusRequestTimeout && status != http.StatusTooManyRequests &&
			status != http.StatusPreconditionFailed && status != http.StatusRequestedRangeNotSatisfiable
		if !refusal && status != http.StatusOK && status != http.StatusNoContent {
			return option.Errorf("--absent-status %d would turn failures into fill values; give a status such as 403", status)
		}
	}
	return nil
}
