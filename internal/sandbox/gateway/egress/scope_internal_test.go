package egress

import (
	"net/http/httptest"
	"strings"
	"testing"
)

func TestWhatAPathCovers(t *testing.T) {
	for path, want := range map[string]bool{
		"/team/shop": true, "/team/shop/": true, "/team/shop.git/info/refs": true, "/team/sh%6Fp/a..b/c%20d": true,
		"/team": false, "/team/shop2": false, "/team/shop.wiki.git": false, "/other/shop": false, "/team%2Fshop": false, "/x/team/shop": false,
		"/team/shop/../other": false, "/team/shop/%2e%2e/other": false, "/team/shop/..%2Fother": false, "/team/shop/..;/other": false,
		"/team/shop/%252e%252e/other": false, "/team/shop/a%5C..%5C..%5Cother": false, "/team/shop/..": false,
	} {
		for _, limit := range []string{"/team/shop", "/team/shop.git/"} {
			if got := (Credential{URL: "https://git.test" + limit}).covers(httptest.NewRequest("GET", path, nil).URL); got != want {
				t.Errorf("%s covers %s: got %t", limit, path, got)
			}
		}
	}
}

func TestWhatOnlyReads(t *testing.T) {
	const fetch = " Content-Type:application/x-git-upload-pack-request"
	for request, want := range map[string]bool{
		"GET /r/info/refs?service=git-upload-pack": true, "HEAD /r": true, "POST /r/git-upload-pack" + fetch: true,
		"GET /r/info/refs?service=git-receive-pack": false, "POST /r/git-receive-pack" + fetch: false, "DELETE /r": false, "PUT /r/git-upload-pack" + fetch: false,
		"POST /r/files/git-upload-pack Content-Type:application/json": false, "POST /r/files/git-upload-pack?content=x" + fetch: false,
		"GET /r X-HTTP-Method-Override:DELETE": false, "GET /r?_method=DELETE": false,
	} {
		parts := strings.Fields(request)
		r := httptest.NewRequest(parts[0], parts[1], nil)
		for _, header := range parts[2:] {
			name, value, _ := strings.Cut(header, ":")
			r.Header.Set(name, value)
		}
		if got := onlyReads(r); got != want {
			t.Errorf("%s: got %t", request, got)
		}
	}
}
