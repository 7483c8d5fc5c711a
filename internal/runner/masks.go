package runner

import (
	"os"
	"slices"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/mask"
	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/verify"
)

// masksOf returns those of the job's environment, with their secret.
func masksOf(j *job.Job) (plan.Masks, error) {
	masks := plan.Masks{Job: j, Secret: os.Getenv(mask.Variable)}
	if j.Environment.Masks != nil && masks.Secret == "" {
		return masks, fault.Invalidf(j.Environment.At("mask"), "environment %s masks columns, and %s is not set", j.Environment.Name, mask.Variable).
			WithFix("set it to a long random secret, such as openssl rand -hex 32 gives, and keep it: another makes other masks")
	}
	return masks, nil
}

// discreet takes out of a difference what the destination holds in a masked column, which may be a real value.
func discreet(p *plan.Transfer, d verify.Difference) verify.Difference {
	isMasked := func(column int) bool { return column >= 0 && p.Fields[column].Mask != nil }
	if d.Destination != nil && isMasked(p.Load.Schema.Index(d.Column)) {
		d.Destination, d.DestinationLabel = new(mask.Hidden), ""
	}
	key := p.Load.Key
	if key == nil {
		key = data.Span(0, len(p.Fields))
	}
	if d.Kind == "extra" && slices.ContainsFunc(key, isMasked) {
		d.Key, d.KeyLabel = mask.Hidden, ""
	}
	return d
}
