package dataverse

import (
	"context"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/sluice/sluice/internal/endpoint/webapi"
)

// ignoresAccents reports whether the environment holds José equal to Jose. That
// depends on its base language, and never changes.
//
// It asks for the organization, which every user can read, by its own name with an
// accent added. If that is refused, accents count, which never merges two keys.
func (c *Client) ignoresAccents(ctx context.Context) (bool, error) {
	return c.collation.Get("accents", func() (bool, error) {
		const query = "organizations?$select=name"
		var all, matching webapi.Page
		err := c.api.Read(ctx, query, nil, &all)
		if err == nil && len(all.Rows) > 0 {
			name := withAccent(all.Rows[0].Text("name"))
			err = c.api.Read(ctx, query+"&$filter="+webapi.Escape("name eq "+webapi.Literal(name)), nil, &matching)
		}
		if declined(err) {
			return false, nil
		}
		return len(matching.Rows) > 0, err
	})
}

// withAccent puts an acute accent on a vowel, or else on the last letter. It
// prefers e, since in some alphabets ó is a letter of its own.
func withAccent(name string) string {
	const acute = "\u0301"
	for _, vowel := range strings.Split("eEaAiIuUoO", "") {
		if strings.Contains(name, vowel) {
			return strings.Replace(name, vowel, norm.NFC.String(vowel+acute), 1)
		}
	}
	return name + acute
}
