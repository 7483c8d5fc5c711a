package dataverse

import "testing"

func TestPlainHTTPIsForLoopbackOnly(t *testing.T) {
	for location, ok := range map[string]bool{
		"dataverse+http://127.0.0.1:1": true, "dataverse+http://[::1]:1": true, "dataverse+http://localhost:1": true,
		"dataverse+http://127.0.0.1.example:1": false, "dataverse+http://crm.example": false, "dataverse://user:password@crm.example": false,
	} {
		if _, err := rootOf(location); ok != (err == nil) {
			t.Errorf("%s: %v", location, err)
		}
	}
}
