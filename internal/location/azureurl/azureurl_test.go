package azureurl

import (
	"net/url"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/location"
)

func TestLoadAccount(t *testing.T) {
	const public = "https://mine.blob.core.windows.net"
	for settings, want := range map[string]Account{
		"":                      {},
		"ACCOUNT=mine KEY=a2V5": {Name: "mine", Endpoint: public, Key: "a2V5"},
		`ACCOUNT_NAME=Mine SAS_TOKEN="?sv=1&sig=a%2B"`:                  {Name: "mine", Endpoint: public, SASToken: "sv=1&sig=a%2B"},
		"SERVICE_ENDPOINT=https://mine.dfs.core.windows.net/?sig=a":     {Name: "mine", Endpoint: public, SASToken: "sig=a"},
		"SERVICE_ENDPOINT=http://azurite:10000/mine/ ACCOUNT_KEY=a2V5":  {Name: "mine", Endpoint: "http://azurite:10000/mine", Key: "a2V5"},
		"CONNECTION_STRING=UseDevelopmentStorage=true":                  {Name: EmulatorAccount, Endpoint: emulatorEndpoint, Key: EmulatorKey},
		"CONNECTION_STRING=accountname=mine;AccountKey=aw==; KEY=other": {Name: "mine", Endpoint: public, Key: "aw=="},
		"CONNECTION_STRING=DefaultEndpointsProtocol=https;AccountName=mine;EndpointSuffix=core.chinacloudapi.cn": {
			Name: "mine", Endpoint: "https://mine.blob.core.chinacloudapi.cn",
		},
		"CONNECTION_STRING=BlobEndpoint=https://data.example.org/;SharedAccessSignature=sv=1&sig=a": {
			Endpoint: "https://data.example.org", SASToken: "sv=1&sig=a",
		},
	} {
		t.Run(settings, func(t *testing.T) {
			for name := range strings.FieldsSeq("CONNECTION_STRING ACCOUNT ACCOUNT_NAME KEY ACCOUNT_KEY SAS_TOKEN SERVICE_ENDPOINT " + settings) {
				name, value, _ := strings.Cut(name, "=")
				t.Setenv("AZURE_STORAGE_"+name, value)
			}
			if got, err := LoadAccount(""); got != want || err != nil {
				t.Errorf("got %+v, %v; want %+v", got, err, want)
			}
		})
	}
	for _, text := range []string{"DefaultEndpointsProtocol=https", "SECRET", "AccountName=SECRET/x", "BlobEndpoint=SECRET", "BlobEndpoint=http://%SECRET"} {
		if _, err := LoadAccount(text); err == nil || strings.Contains(strings.ToUpper(err.Error()), "SECRET") {
			t.Errorf("%s: %v", text, err)
		}
	}
}

var user = Account{Name: "mine", Endpoint: "http://127.0.0.1:1/mine"}

func TestParse(t *testing.T) {
	const other = "https://other.blob.core.windows.net"
	for at, want := range map[location.Location]string{
		"az://c/a b/100%/":                               user.Endpoint + " c a b/100%",
		"ABFS://c":                                       user.Endpoint + " c ",
		"az://$web@mine/k":                               user.Endpoint + " $web k",
		"azure://c@other/k":                              other + " c k",
		"abfss://c@mine.dfs.core.windows.net/k":          user.Endpoint + " c k",
		"abfss://c@Other.dfs.core.windows.net/k":         other + " c k",
		"wasbs://c@other.blob.core.usgovcloudapi.net/k":  "https://other.blob.core.usgovcloudapi.net c k",
		"https://other.dfs.core.windows.net/c/a%20b?x=1": other + " c a b",
		"http://127.0.0.1:1/mine/c/k":                    user.Endpoint + " c k",
		"http://localhost:2/devstoreaccount1/c":          "http://localhost:2/devstoreaccount1 c ",
	} {
		if got, err := Parse(at, user); err != nil || got.Endpoint+" "+got.Container+" "+got.Key != want {
			t.Errorf("%s: got %+v, %v; want %s", at, got, err, want)
		}
	}
	for at, want := range map[location.Location]string{
		"az://c/k":                       "names no storage account",
		"az://":                          "want az://CONTAINER/KEY",
		"az://me:SECRET@c/k":             "no credentials",
		"az://c@other/k?sv=1&sig=SECRET": "AZURE_STORAGE_SAS_TOKEN",
		"az://c@/k":                      "after the @",
		"abfss://c@example.org/k":        "after the @",
		"abfss://c@a.dfs.core.windows.net.example.org/k":  "after the @",
		"https://other.blob.core.windows.net/?sig=SECRET": "want https://",
		"https://example.org/c/k?sig=SECRET":              "want https://",
	} {
		if _, err := Parse(at, Account{}); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%s: %v, want %s", at, err, want)
		}
	}
}

func TestIdentity(t *testing.T) {
	for at, want := range map[location.Location]location.Location{
		"az://c/k/":                                          "az://c@mine/k",
		"abfss://c@mine.dfs.core.windows.net//k":             "az://c@mine/k",
		"https://MINE.blob.core.windows.net:443/c/./k?sig=a": "az://c@mine/k",
		"https://mine-secondary.blob.core.windows.net/c/k":   "az://c@mine/k",
		"https://mine.privatelink.blob.core.windows.net/c/k": "az://c@mine/k",
		"http://127.0.0.1:1/mine/c/k":                        "az://c@mine/k",
		"https://other.blob.core.windows.net/c/a%20b":        "az://c@other/a b",
		"https://other.z13.web.core.windows.net/k":           "az://$web@other/k",
		"http://127.0.0.1:1/c/k":                             "",
		"s3://c/k":                                           "",
	} {
		if got, _ := Identity(at, user); got != want {
			t.Errorf("%s: got %s, want %s", at, got, want)
		}
	}
}

// FuzzParse checks that no URL leads the user's credentials to a host of its own choice.
func FuzzParse(f *testing.F) {
	f.Add("c@other.dfs.core.windows.net/k")
	f.Add("c@other/k")
	f.Fuzz(func(t *testing.T, rest string) {
		address, err := Parse(location.Location("az://"+rest), user)
		if err != nil || address.Endpoint == user.Endpoint {
			return
		}
		if endpoint, err := url.Parse(address.Endpoint); err != nil || !azureHost.MatchString(endpoint.Hostname()) {
			t.Errorf("%q leads to %s", rest, address.Endpoint)
		}
	})
}
