package webapi

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

type jsonCall struct {
	ID        string            `json:"id"`
	Group     string            `json:"atomicityGroup,omitempty"`
	DependsOn []string          `json:"dependsOn,omitempty"`
	Method    string            `json:"method"`
	URL       string            `json:"url"`
	Headers   map[string]string `json:"headers"`
	Body      jsontext.Value    `json:"body,omitzero"`
}

// JSON returns the request in the format of OData 4.01. Its calls are numbered from 1.
func (b Batch) JSON() Request {
	var calls []jsonCall
	for _, group := range b.Groups {
		first := len(calls) + 1
		for i, c := range group {
			call := jsonCall{ID: strconv.Itoa(first + i), Method: c.Method, URL: b.target(c, first), Headers: map[string]string{}, Body: c.Body}
			if len(group) > 1 {
				call.Group = "g" + strconv.Itoa(first)
			}
			if i > 0 {
				call.DependsOn = []string{strconv.Itoa(first)}
			}
			for name, values := range c.Header() {
				call.Headers[name] = values[0]
			}
			calls = append(calls, call)
		}
	}
	body, _ := json.Marshal(map[string][]jsonCall{"requests": calls}, json.Deterministic(true), AnyText) // each body is JSON already
	return b.request("application/json", body)
}

// Header returns the call's own headers.
func (c Call) Header() http.Header {
	h := http.Header{}
	if c.IfMatch != "" {
		h.Set("If-Match", c.IfMatch)
	}
	if c.Prefer != "" {
		h.Set("Prefer", c.Prefer)
	}
	if c.Body != nil {
		h.Set("Content-Type", "application/json")
	}
	return h
}

// JSONParts takes apart the answer to a $batch in JSON. isBatch is false if it is something else.
func (r Reply) JSONParts() (parts []Part, isBatch bool) {
	var answer struct {
		Responses []struct {
			ID      any            `json:"id"`
			Status  int            `json:"status"`
			Headers map[string]any `json:"headers"`
			Body    jsontext.Value `json:"body"`
		} `json:"responses"`
	}
	err := r.Decode(&answer)
	if err != nil || answer.Responses == nil {
		return nil, false
	}
	for _, response := range answer.Responses {
		part := Part{Reply: Reply{Status: response.Status, Header: http.Header{}, Body: response.Body}, Replies: 1}
		part.ContentID, _ = strconv.Atoi(fmt.Sprint(response.ID))
		for name, value := range response.Headers {
			part.Header.Set(name, fmt.Sprint(value))
		}
		parts = append(parts, part)
	}
	return parts, true
}

// Match returns the part for each group, of a batch whose every call was numbered. A group with none has no Replies.
// Parts go by their ids or, if none has one, by their order. It fails if they cannot be told apart.
func (b Batch) Match(parts []Part) (byGroup []Part, ok bool) {
	var groupOf []int // by id, from 1
	for g, group := range b.Groups {
		groupOf = append(groupOf, slices.Repeat([]int{g}, len(group))...)
	}
	gathered, seen := make([][]Part, len(b.Groups)), map[int]bool{}
	for i, p := range parts {
		g := i
		switch {
		case p.ContentID > len(groupOf), p.ContentID < 0, seen[p.ContentID]:
			return nil, false
		case p.ContentID > 0:
			g, seen[p.ContentID] = groupOf[p.ContentID-1], true
		case i >= len(b.Groups), gathered[i] != nil:
			return nil, false
		}
		gathered[g] = append(gathered[g], p)
	}
	byGroup = make([]Part, len(b.Groups))
	for g, replies := range gathered {
		if replies != nil {
			byGroup[g] = summary(replies)
		}
	}
	return byGroup, true
}
