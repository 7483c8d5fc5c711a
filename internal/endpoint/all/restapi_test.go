package all_test

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
)

// A record is the cells of a row as text. A null cell is nil.
type record map[string]*string

// A restAPI is a service with one collection, whose records it numbers itself.
type restAPI struct {
	mu      sync.Mutex
	lastID  int
	records map[string]record
}

const apiKey = "let me in"

func newRestAPI() *restAPI { return &restAPI{records: map[string]record{}} }

// RoundTrip answers in the same process.
func (api *restAPI) RoundTrip(r *http.Request) (*http.Response, error) {
	api.mu.Lock()
	defer api.mu.Unlock()
	var sent record
	err := json.NewDecoder(r.Body).Decode(&sent)
	if err != nil {
		return nil, err
	}
	w, id := httptest.NewRecorder(), strings.TrimPrefix(r.URL.Path, "/")
	switch {
	case r.Header.Get("Authorization") != apiKey:
		w.WriteHeader(http.StatusUnauthorized)
	case r.Method == http.MethodGet:
		err = json.NewEncoder(w).Encode(api.records)
	case r.Method == http.MethodPost:
		api.lastID++
		api.records[strconv.Itoa(api.lastID)] = sent
	case r.Method == http.MethodPatch:
		maps.Copy(api.records[id], sent)
	case r.Method == http.MethodDelete:
		delete(api.records, id)
	}
	return w.Result(), err
}
