package hubhttp_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/oxygen-vcs/oxy/vault/hub"
	"github.com/oxygen-vcs/oxy/vault/hub/hubhttp"
)

func ExampleNew() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }))
	defer server.Close()

	transport, err := hubhttp.New(hubhttp.Options{Proxy: http.ProxyFromEnvironment})
	if err != nil {
		fmt.Println(err)
		return
	}
	// hub.New(hub.Options{Transport: transport}) makes calls such as this one, and tries them again.
	_, err = transport(context.Background(), server.URL, "", nil)
	fmt.Println("worth another try:", errors.Is(err, hub.ErrUnavailable))
	// Output: worth another try: true
}
